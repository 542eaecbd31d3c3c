"""Jinja, sandboxed and strict, for templates and scaffolds. Chart output never passes through it."""

import contextlib
import functools
import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from talosmith.model.encoding import to_base64
from talosmith.model.errors import InputError, RejectedError, TalosmithError, did_you_mean
from talosmith.model.paths import FieldPath, to_dotted
from talosmith.repo.files import SourceFile

Include = Callable[[str, str], SourceFile | None]
"""Finds the file that a name means in the template at a path."""

# For files that have to keep `{{ }}` as it is.
_SCAFFOLD_MARKS = ("[%", "%]", "[=", "=]", "[#", "#]")
_USUAL_MARKS = ("{%", "%}", "{{", "}}", "{#", "#}")
_WHATEVER_THE_VALUES = re.compile("is not set|is undefined|dict object' has no|to include$|without end$")


@dataclass(frozen=True, repr=False)
class Expansion:
    text: str
    files: list[SourceFile]
    """The template, and what it included."""
    bare: set[str] = field(default_factory=set)
    """The texts that it printed as they are."""


def expand(
    file: SourceFile, variables: Mapping[str, Any], include: Include | None = None, *, scaffold: bool = False
) -> Expansion:
    """A failure that other values might not bring is a `RejectedError`."""
    environment = _Environment(file, include, scaffold)
    environment.globals.update(variables)  # so that imported macros see them too
    try:
        text = environment.get_template(file.path).render()
    except TalosmithError as error:
        if not error.file:
            error.file, error.line = _place(error, environment)
        raise
    except jinja2.TemplateSyntaxError as error:
        raise InputError(
            f"not a valid template: {error.message}",
            file=error.name or file.path,
            line=error.lineno,
            fix="correct it; put text that only looks like Jinja between {% raw %} and {% endraw %}",
        ) from None
    except Exception as error:  # an expression can fail in any way that Python can
        message = f"the template fails: {error}"
        fix = f"it can use {', '.join(variables)}; `| default(...)` covers a value that may be missing"
        if isinstance(error, jinja2.TemplateNotFound):
            message = f"there is no file {error.name} to include"
            fix = "give its path relative to this file, or to the root of the git repository"
        elif isinstance(error, RecursionError):
            message, fix = "the template includes or calls itself without end", "break the cycle"
        path, line = _place(error, environment)
        kind = InputError if _WHATEVER_THE_VALUES.search(message) else RejectedError
        raise kind(message, file=path, line=line, fix=fix) from None
    return Expansion(text, list(environment.files.values()), environment.bare)


class Watched(dict[str, Any]):
    """A mapping that notes which of its fields a template reads, at any depth."""

    def __init__(self, value: Mapping[str, Any], path: FieldPath, read: set[FieldPath]) -> None:
        super().__init__(value)
        self._path, self._read = path, read

    def __getitem__(self, key: str) -> Any:
        path = (*self._path, key)
        if key not in self:
            close = did_you_mean(str(key), self)
            return _Undefined(f"{to_dotted(path)} is not set" + (f"; {close}" if close else ""))
        if isinstance(value := super().__getitem__(key), dict):
            return Watched(value, path, self._read)
        self._read.add(path)
        return value

    def __iter__(self) -> Iterator[str]:
        """With this, a copy of it goes through `__getitem__` too."""
        return super().__iter__()

    def __repr__(self) -> str:
        return repr(dict(self))

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def items(self) -> Any:
        return dict(self).items()

    def values(self) -> Any:
        return dict(self).values()


class _Undefined(jinja2.StrictUndefined):
    """Jinja's own prints as `Undefined` inside a list."""

    def __repr__(self) -> str:
        return str(self)


class _Environment(ImmutableSandboxedEnvironment):
    """For one expansion. Templates go by their paths."""

    def __init__(self, file: SourceFile, include: Include | None, scaffold: bool) -> None:
        super().__init__(
            *(_SCAFFOLD_MARKS if scaffold else _USUAL_MARKS),
            undefined=_Undefined,
            keep_trailing_newline=True,
            trim_blocks=scaffold,
            finalize=self._printed,
            loader=_Loader(),
        )
        self.files, self._include = {file.path: file}, include
        self.bare: set[str] = set()
        # The same input must give the same bytes.
        del self.filters["random"], self.globals["lipsum"]
        self.filters["b64encode"] = lambda text: to_base64(str(text))
        self.globals["fail"] = _fail
        # YAML does not read JSON's pairs of escapes for an emoji.
        self.policies["json.dumps_kwargs"] = {"sort_keys": True, "ensure_ascii": False, "default": _no_json}

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`vars.ssh.keys` is the user's field, and not the method that every mapping has."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def select_template(self, names: Any, parent: str | None = None, globals: Any = None) -> jinja2.Template:
        """Jinja's own gives up at the first name that `join_path` does not find."""
        for name in names:
            with contextlib.suppress(jinja2.TemplateNotFound):
                return self.get_template(name, parent, globals)
        raise jinja2.TemplateNotFound(" or ".join(names))

    def join_path(self, template: str, parent: str) -> str:
        file = self._include and self._include(template, parent)
        if not file:
            raise jinja2.TemplateNotFound(template)
        return self.files.setdefault(file.path, file).path

    def _printed(self, value: Any) -> Any:
        if type(value) is str:  # `tojson` and `safe` give Markup
            self.bare.add(value)
        return "null" if value is None else value


class _Loader(jinja2.BaseLoader):
    def load(self, environment: Any, name: str, globals: Any = None) -> jinja2.Template:
        code = _compile(environment.files[name], environment.trim_blocks)
        return jinja2.Template.from_code(environment, code, globals)


@functools.cache
def _compile(file: SourceFile, scaffold: bool) -> CodeType:
    return _Environment(file, None, scaffold).compile(file.text, file.path, file.path)


def _no_json(value: Any) -> NoReturn:
    str(value)  # one that is undefined raises here, with its name
    raise TypeError(f"`tojson` cannot write a {type(value).__name__}; `| list` makes a list of a sequence")


def _fail(message: str) -> NoReturn:
    raise ValueError(message)


def _place(error: Exception, environment: _Environment) -> tuple[str, int | None]:
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    ours = [(path, line) for path, line in frames if path in environment.files]
    return ours[-1] if ours else (next(iter(environment.files)), None)
