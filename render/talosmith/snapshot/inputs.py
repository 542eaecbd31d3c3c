"""Opening a patch or a values file, which may be encrypted, or a template that reads encrypted variables."""

import contextlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from talosmith.model import yaml
from talosmith.model.cluster import Node
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import InputError, RejectedError, TalosmithError
from talosmith.model.objects import wildcard
from talosmith.model.paths import FieldPath, leaves, same
from talosmith.programs.sources import Sources
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.repo.roles import is_talos_patch
from talosmith.snapshot.errors import guarded
from talosmith.snapshot.secrets import OpenDocument, Secrets
from talosmith.snapshot.variables import expand, is_plain

JINJA = re.compile(r"\{\{.*?\}\}|\{%.*?%\}|\{#.*?#\}", re.DOTALL)


@dataclass(frozen=True, repr=False)
class Input:
    file: SourceFile
    documents: list[OpenDocument]
    secrets: Mapping[EncryptedValue, Any]
    """Those that it holds or reads, each with what took its place."""
    included: Sequence[SourceFile] = ()
    expanded: str = ""
    """What a template gave."""

    def place(self, line: int) -> tuple[str, int]:
        """Where a line of `documents` was written. A loop or an include moves it, so its text tells."""
        lines = self.expanded.split("\n")
        if not 0 < line <= len(lines) or not lines[line - 1].strip():
            return self.file.path, line
        best = ((0, 0, 0), (self.file.path, min(line, self.file.text.count("\n"))))
        for file in (self.file, *self.included):
            written = file.text.split("\n")
            for index, text in enumerate(written):
                if fit := _fit(text, lines[line - 1]):
                    above = _fit(written[index - 1], lines[line - 2])
                    best = max(best, ((fit, above, -abs(index + 1 - line)), (file.path, index + 1)))
        return best[1]

    @contextlib.contextmanager
    def placing_errors(self) -> Iterator[None]:
        try:
            yield
        except TalosmithError as error:
            if error.file == self.file.path and error.line:
                error.file, error.line = self.place(error.line)
            raise


def open_input(
    file: SourceFile,
    repository: Repository,
    sources: Sources | None,
    secrets: Secrets,
    node: Node | None = None,
) -> Input:
    """A patch is opened for a node, and as talosctl reads it. Errors are safe to show."""
    reader = yaml.Reader.STRICT if node else yaml.Reader.KUBERNETES
    if not file.is_template or is_plain(file.text):
        opened = secrets.open(file, reader)
        return Input(file, opened.documents, opened.secrets)

    def read(opener: Secrets) -> Input:
        expansion, used = expand(file, repository, sources, opener, node)
        made = Input(file, [], used, expansion.files[1:], expansion.text)
        # A stand-in needs no quotes, so only the real value can show that they are missing.
        bare = {
            key: value for key, value in used.items() if not opener.keyless and _is_in(value, expansion.bare)
        }
        try:
            documents = opener.open(SourceFile(file.path, expansion.text), reader).documents
        except InputError as error:
            failure = error
        else:
            _refuse_misread(bare, documents, file)
            return replace(made, documents=documents)
        # Outside the handler, since the parser's error may quote a secret and must not be kept as a context.
        _refuse_misread({key: value for key, value in bare.items() if _needs_quotes(value)}, [], file)
        with made.placing_errors():
            raise _with_suspects(failure, expansion.text, used)

    rules = repository.cluster.stand_ins
    made = guarded(read, secrets, repository.secret_files([file]), rules)
    if not made.secrets:
        return made
    others = []
    for other in secrets.others(rules):
        try:
            others.append([each.value for each in read(other).documents])
        except InputError:  # there is no telling where the secrets went
            others.append([])
    documents = [
        replace(
            each, secrets=dict(_derived(each.value, [values[i : i + 1] for values in others], made.secrets))
        )
        for i, each in enumerate(made.documents)
    ]
    return replace(made, documents=documents)


def _with_suspects(error: InputError, text: str, secrets: Mapping[EncryptedValue, Any]) -> InputError:
    """A secret on a line of its own is meant as YAML, which its stand-in is not."""
    lines = {line.strip() for line in text.split("\n")}
    rejected = RejectedError(error.message, file=error.file, line=error.line, fix=error.fix)
    rejected.secrets = {key for key, value in secrets.items() if str(value) in lines}
    return rejected if rejected.secrets else error


def _derived(
    value: Any, others: Sequence[Any], secrets: Mapping[EncryptedValue, Any]
) -> Iterator[tuple[FieldPath, EncryptedValue]]:
    """The fields that change with the secrets. Each of `others` is a list of at most one document."""
    theirs = [dict(leaves(other[0])) if other else {} for other in others]
    for path, leaf in leaves(value):
        if not all(path in other and same(other[path], leaf) for other in theirs):
            quoted = (key for key, clear in secrets.items() if str(clear) in str(leaf))
            yield path, next(quoted, next(iter(secrets)))


def _is_in(value: Any, texts: set[str]) -> bool:
    return isinstance(value, str) and any(value in text for text in texts)


def _needs_quotes(text: str) -> bool:
    return not re.fullmatch(r"[\w./+=-]+", text)


def _refuse_misread(
    bare: Mapping[EncryptedValue, str], documents: Sequence[OpenDocument], file: SourceFile
) -> None:
    """YAML cuts `a #b` short and takes `0123` for a number, and nobody would see that in a secret.

    helm prints a long number as `1.2e+07`, so there a text has to stay a text.
    """
    texts = {
        json.dumps(part) if isinstance(part, bool) else str(part)
        for document in (documents if bare else ())
        for path, leaf in leaves(document.value)
        for part in (*path, leaf)
        if isinstance(part, str) or is_talos_patch(file.path)
    }
    for key, value in bare.items():
        if not any(value.strip() in text for text in texts):
            # Not an `InputError`, whose message `guarded` would withhold.
            raise TalosmithError(
                f"the variable {key} is printed with no quotes, and YAML would misread its value",
                file=file.path,
                fix=f"write `{{{{ vars.{key} | tojson }}}}`, or `| safe` if it is meant as YAML",
            )


def _fit(written: str, output: str) -> int:
    """How much of its own text a template's line has in an output line; 0 if it cannot have given it."""
    parts = JINJA.split(written.strip())
    return len("".join(parts)) if wildcard("*".join(parts), output.strip()) else 0
