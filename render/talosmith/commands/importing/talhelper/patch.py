"""One step of a node's config, from a key of talconfig.yaml or from a patch."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from talosmith.commands.importing.source import SourceText
from talosmith.model import yaml
from talosmith.model.paths import FieldPath, same
from talosmith.talos.config import tree_key
from talosmith.talos.derive import IDENTITY, REPLACED

Scope = Literal["cluster", "role", "node"]


@dataclass(frozen=True)
class Patch:
    """Two with the same name and text are one, wherever they were listed."""

    name: str
    """Of its file, or for a key, of a group that would hold it."""
    text: str = field(repr=False)
    """With marks."""
    origin: SourceText = field(compare=False)
    scope: Scope = field(compare=False)
    is_key: bool = False
    """It joins the layer's own file."""
    as_written: bool = False
    """The text is the user's, and was not dumped from values."""

    @cached_property
    def documents(self) -> list[Any]:
        return yaml.load_all(self.text, self.origin.label, yaml.Reader.STRICT)

    @cached_property
    def settings(self) -> dict[FieldPath, Any]:
        """What it sets or deletes, by the path in a config's `tree`."""
        found: dict[FieldPath, Any] = {}
        for document in self.documents:
            if isinstance(document, dict) and "kind" in document:
                own = {key: value for key, value in document.items() if key not in IDENTITY}
                found |= _settings(own, (tree_key(document),))
            else:
                found |= _settings(document, ())
        return found

    def conflicts(self, other: "Patch") -> bool:
        """Whether the order of the two may matter. It does for a list that both add to."""
        return any(
            path[: len(theirs)] == theirs[: len(path)]
            and (path != theirs or isinstance(value, list | dict) or not same(value, their_value))
            for path, value in self.settings.items()
            for theirs, their_value in other.settings.items()
        )


def _settings(value: Any, path: FieldPath) -> Iterator[tuple[FieldPath, Any]]:
    if isinstance(value, dict) and value and "$patch" not in value and not REPLACED.intersection(path[-1:]):
        for key, item in value.items():
            yield from _settings(item, (*path, key))
    elif value is not None:
        yield path, value
