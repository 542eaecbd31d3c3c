"""The scripts and manuals of the git repository, as signs that somebody makes a Secret by hand."""

import contextlib
import re
from collections.abc import Iterator
from functools import cached_property

from talosmith.model.errors import InputError
from talosmith.model.references import Reference
from talosmith.programs import git
from talosmith.repo.files import is_yaml, read_file, top_folder
from talosmith.rules.context import Context
from talosmith.rules.names import names_in

_MAKES_ONE = re.compile(r"create (secret|configmap|cm)\b|kind: (Secret|ConfigMap)\b")
_COMMAND = re.compile(r"^.*\bcreate (secret|configmap|cm)\b.*", re.MULTILINE)
_NAMESPACE = re.compile(r"\s(?:-n|--namespace)[ =]+[\"']?([a-z0-9-]+)(?![\w${-])")


def is_manifest(path: str) -> bool:
    return is_yaml(path) or path.endswith((".json", ".j2", ".tpl"))


class Scripts:
    def __init__(self, context: Context) -> None:
        self._context = context

    def mention(self, name: str) -> bool:
        """Whether one that makes any Secret or ConfigMap holds the name."""
        return name in self._names

    def create(self, ref: Reference) -> bool:
        """Whether a `kubectl create` names it, and no other namespace."""
        return any((ref.kind, namespace, ref.name) in self._created for namespace in (None, ref.namespace))

    @cached_property
    def _names(self) -> set[str]:
        return names_in(self._texts)

    @cached_property
    def _created(self) -> set[tuple[str, str | None, str]]:
        """Each word of each command, with the command's kind and namespace."""
        created: set[tuple[str, str | None, str]] = set()
        for match in _COMMAND.finditer("\n".join(self._texts).replace("\\\n", " ")):
            namespace = _NAMESPACE.search(match[0])
            words = {word.strip("\"'`") for word in _NAMESPACE.sub("", match[0]).split()}
            kind = "Secret" if match[1] == "secret" else "ConfigMap"
            created.update((kind, namespace[1] if namespace else None, word) for word in words)
        return created

    @cached_property
    def _texts(self) -> list[str]:
        own = (file.source.text for file in self._context.files if not is_manifest(file.path))
        return list(filter(_MAKES_ONE.search, (*own, *self._outside_the_cluster())))

    def _outside_the_cluster(self) -> Iterator[str]:
        root = self._context.repository.root.resolve()
        top = top_folder(root)
        for path in git.files(top) if top != root else ():
            if not (is_manifest(path) or (top / path).is_relative_to(root)) and (top / path).is_file():
                with contextlib.suppress(InputError):
                    yield read_file(top, path).text
