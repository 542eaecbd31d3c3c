"""talenv.yaml and `${VARIABLE}`."""

import os
import re
from collections.abc import Container, Iterator
from typing import Any

from talosmith.commands.importing.source import Source, SourceText
from talosmith.commands.importing.talhelper import marks
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import same

_FILES = ("talenv.yaml", "talenv.sops.yaml", "talenv.yml", "talenv.sops.yml")
# The grammar of github.com/a8m/envsubst.
_REFERENCE = re.compile(
    r"\$(?:\$|(?P<bare>\w+)|\{(?P<name>\w+)(?:(?P<how>:?[-=+])(?P<other>[^}]*))?\})", re.ASCII
)
# The grammar of github.com/joho/godotenv, which also takes `KEY: value`.
_ENTRY = re.compile(
    r"""(?:export[ \t]+)?(?P<name>[\w.]+)[ \t]*[=:][ \t]*"""
    r"""(?:"(?P<double>(?:\\.|[^"\\])*)"|'(?P<single>[^']*)'|(?P<plain>.*?)(?=[ \t]+\#.*$|[ \t]*$))""",
    re.MULTILINE,
)
_GAP = re.compile(r"(?:\s+|#.*|^---$)*", re.MULTILINE)
_IN_A_VALUE = re.compile(r"(\\)?\$\{?([A-Z0-9_]+)\}?")


class Variables:
    def __init__(self, source: Source) -> None:
        self.values: dict[str, Any] = {}
        """By the name of the mark."""
        self.secret: set[str] = set()
        self.from_shell: set[str] = set()
        self.in_bundle: set[str] = set()
        """These are part of the bundle now, and a second copy would only go stale."""
        self.pinned: dict[str, str] = {}
        """The variables that a pin replaces, with the name of its mark."""
        for path in source.env_files or [path for name in _FILES if (path := source.folder / name).exists()]:
            file = source.read(path)
            secret = {str(place[0]) for _, place in file.secrets}
            for name, value, uses in _entries(file):
                self._set(name, value, secret=name in secret or bool(uses & secret))
                secret |= {name} if uses & secret else set()
        self._in_files = set(self.values)

    def written(self, used: Container[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The clear ones and the secret ones. Of those that no patch has `used`, only talenv's are kept."""
        kept = self._in_files - self.in_bundle - self.pinned.keys()
        names = [name for name in self.values if name.startswith("vars.") and (name in used or name in kept)]
        clear, secret = (
            {
                name.removeprefix("vars."): self.values[name]
                for name in names
                if self.is_secret(name) == wanted
            }
            for wanted in (False, True)
        )
        return clear, secret

    def is_secret(self, name: str) -> bool:
        return name in self.secret

    def has_secret(self, value: Any) -> bool:
        return any(map(self.is_secret, marks.names(value)))

    def real(self, value: Any) -> Any:
        return marks.real(value, self.values)

    def hide(self, name: str, value: Any) -> str:
        """The mark of a new encrypted variable, for a secret that has to pass through a template."""
        name = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") or "secret"
        candidates = (
            f"vars.{name}{number if number > 1 else ''}" for number in range(1, len(self.values) + 2)
        )
        free = next(
            c for c in candidates if c not in self.values or (c in self.secret and self.values[c] == value)
        )
        self.values[free] = value
        self.secret.add(free)
        return marks.mark(free, typed=not isinstance(value, str))

    def marked(self, text: str, file: str) -> str:
        """A YAML text with a mark for each `${VARIABLE}` outside its comments, and `$` for `$$`."""
        if "$" not in text:
            return text
        yaml.load_documents(text, file, yaml.Reader.STRICT)
        spans = yaml.scalar_spans(text)

        def replace(match: re.Match[str]) -> str:
            if not any(span.start <= match.start() < span.end for span in spans):
                return match[0]
            return self._reference(match, file, text.count("\n", 0, match.start()) + 1)

        return _REFERENCE.sub(replace, text)

    def parsed(self, text: str, file: str) -> list[Any]:
        """The documents of a marked text. A mark stays wherever it gives the value that pasting gives."""
        documents = yaml.load_all(text, file, yaml.Reader.STRICT)
        try:
            pasted = yaml.load_all(marks.fill(text, self.values), file, yaml.Reader.STRICT)
        except InputError as error:
            error.message = f"with its variables filled in, it is {error.message}"
            error.fix = "put quotes around the variable on this line"
            raise
        return list(self._merged(documents, pasted))

    def _merged(self, marked: Any, pasted: Any) -> Any:
        if same(self.real(marked), pasted):
            return marked
        if type(marked) is type(pasted) and isinstance(marked, list) and len(marked) == len(pasted):
            return [*map(self._merged, marked, pasted)]
        if isinstance(marked, dict) and isinstance(pasted, dict) and len(marked) == len(pasted):
            return dict(zip(marked, map(self._merged, marked.values(), pasted.values()), strict=True))
        if isinstance(marked, str) and isinstance(pasted, int | float) and (name := marks.whole(marked)):
            return marks.mark(name, typed=True)
        secrets = [name for name in marks.names(marked) if self.is_secret(name)]
        return self._hidden(secrets[0].removeprefix("vars."), pasted) if secrets else pasted

    def _hidden(self, name: str, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._hidden(name, item) for key, item in value.items()}
        return (
            [self._hidden(name, item) for item in value]
            if isinstance(value, list)
            else self.hide(name, value)
        )

    def _set(self, name: str, text: str, *, secret: bool) -> None:
        # A number keeps its type, so that its stand-in is one too.
        self.values[f"vars.{name}"] = int(text) if re.fullmatch(r"[1-9][0-9]{0,14}|0", text) else text
        self.secret = self.secret | {f"vars.{name}"} if secret else self.secret - {f"vars.{name}"}

    def _reference(self, match: re.Match[str], file: str, line: int) -> str:
        if match[0] == "$$":
            return "$"
        name, how = match["bare"] or match["name"], match["how"] or ""
        key = f"vars.{name}"
        if key not in self.values and name in os.environ:
            # Tools such as `op run` hand secrets over this way.
            self._set(name, os.environ[name], secret=True)
            self.from_shell.add(key)
        is_set = self.values.get(key, "") != "" or (key in self.values and len(how) == 1)
        if how and is_set == ("+" in how):
            return _REFERENCE.sub(lambda inner: self._reference(inner, file, line), match["other"])
        if "+" in how:
            return ""
        if not is_set:
            raise InputError(
                f"the variable {name} is {'empty' if key in self.values else 'not set'}",
                file=file,
                line=line,
                fix="write `$$patch`, as talhelper wants it"
                if match[0] == "$patch"
                else "export it, or name its file with --env-file; a literal `$` is written `$$`",
            )
        return marks.mark(self.pinned.get(key, key))


def _entries(file: SourceText) -> Iterator[tuple[str, str, set[str]]]:
    """Each variable's name and value, and the earlier ones that the value takes in."""
    text, at = file.text, 0
    known: dict[str, str] = {}
    while (gap := _GAP.match(text, at)) and gap.end() < len(text):
        entry = _ENTRY.match(text, gap.end())
        if not entry:
            raise InputError(
                "this line is not `NAME: value`; talhelper reads the file as dotenv, "
                "and would drop all of it",
                file=file.label,
                line=None if file.sops else text.count("\n", 0, gap.end()) + 1,
                fix="give each variable one line, and a name of letters, digits and `_`",
            )
        value, uses = entry["single"], set[str]()
        if value is None:
            value = entry["plain"] if entry["double"] is None else _unescaped(entry["double"])
            uses = {name for _, name in _IN_A_VALUE.findall(value)}
            value = _IN_A_VALUE.sub(
                lambda match: match[0][1:] if match[1] else known.get(match[2], ""), value
            )
        known[entry["name"]] = value
        yield entry["name"], value, uses
        at = entry.end()


def _unescaped(text: str) -> str:
    escapes = {"n": "\n", "r": "\r", "$": "\\$"}
    return re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), text)
