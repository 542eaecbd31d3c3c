"""The items of `patches` and `extraManifests`, as patches that talosmith can apply."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from talosmith.commands.importing.imported import Imported, secret_keys_of
from talosmith.commands.importing.source import SourceText, with_last_line_break
from talosmith.commands.importing.talhelper import marks
from talosmith.commands.importing.talhelper.generator import Generator
from talosmith.commands.importing.talhelper.keys import key_patch
from talosmith.commands.importing.talhelper.patch import Patch, Scope
from talosmith.commands.importing.talhelper.results import Results
from talosmith.commands.importing.talhelper.talconfig import Entry, Talconfig
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import leaves, lookup, with_value

_SUFFIXES = re.compile(r"(\.(sops|enc))?\.(ya?ml|json)(\.(tm?pl|gotmpl))?$", re.IGNORECASE)


class Patches:
    def __init__(self, config: Talconfig, imported: Imported, generator: Generator) -> None:
        self._config, self._results = config, Results(config, imported, generator)

    def templated_maps(self, entry: Entry, before: Sequence[Patch]) -> Iterator[Patch]:
        """The labels and annotations whose values are Go templates."""
        for key in ("nodeLabels", "nodeAnnotations"):
            for name, value in entry.get(key, {}).items():
                if "{{" in str(value):
                    text = self._results.of_template(entry, value, self._config.label, before)
                    scope: Scope = "node" if entry.has(key) else "role"
                    yield key_patch(self._config, key, scope, {"machine": {key: {name: text}}})

    def batch(
        self,
        entry: Entry,
        items: Sequence[tuple[str, Scope]],
        before: Sequence[Patch],
        *,
        substitute: bool = True,
    ) -> list[Patch]:
        """Templates see the config as it was `before` the batch."""
        patches: list[Patch] = []
        for item, scope in items:
            patch = self._read(entry, item, scope, before, substitute=substitute)
            if any(isinstance(document, list) for document in patch.documents):
                patch = self._results.of_json_patch(entry, patch, [*before, *patches])
            if not all(isinstance(document, dict) for document in patch.documents):
                raise InputError(
                    "a patch is neither a mapping nor a list of operations",
                    file=patch.origin.label,
                    fix="write the fields as in the config; to name a file, put `@` before its path",
                )
            if any(patch.documents):
                patches.append(self._named(self._secrets_as_variables(patch)))
        return patches

    def _read(
        self, entry: Entry, item: str, scope: Scope, before: Sequence[Patch], *, substitute: bool
    ) -> Patch:
        config = self._config
        if substitute and not item.startswith(("@", "[", "{")) and not re.search(r"[\n ]", item):
            # Talos takes this for a file's name, and talhelper never sees what the file holds.
            origin = config.source.read_exactly(path := config.path_of(item))
            return Patch(
                _stem(path), with_last_line_break(origin.text, origin.label), origin, scope, as_written=True
            )
        if is_file := item.startswith("@") or not substitute:
            path = config.path_of(item)
            origin = config.source.read_exactly(path)
            name, text = _stem(path), origin.text
        else:
            origin = SourceText(f"{config.label} (an inline patch)", item)
            name, text = "", item
        if "{{" in text:
            text = self._results.of_template(entry, text, origin.label, before)
        if is_file and substitute:
            text = config.variables.marked(text, origin.label)
        return Patch(name, with_last_line_break(text, origin.label), origin, scope, as_written=True)

    def _secrets_as_variables(self, patch: Patch) -> Patch:
        """A template cannot be encrypted, so an encrypted patch that has variables gives up its secrets."""
        if not (patch.origin.sops and marks.names(patch.text)):
            return patch
        variables, keys = self._config.variables, secret_keys_of(patch.origin)
        documents = variables.parsed(patch.text, patch.origin.label)
        for index, document in enumerate(documents):
            for path, value in leaves(document):
                key = next((step for step in reversed(path) if step in keys), None)
                if key and value not in ("", None, [], {}) and not marks.whole(str(value)):
                    hidden = variables.hide(f"{patch.name}_{key}", variables.real(value))
                    documents[index] = with_value(documents[index], path, hidden)
        origin = SourceText(patch.origin.label, "")
        return replace(patch, text=yaml.dump_all(documents), origin=origin, as_written=False)

    def _named(self, patch: Patch) -> Patch:
        return patch if patch.name else replace(patch, name=_subject(patch.documents[0]))


def _stem(path: Path) -> str:
    """Without a number in front, since it gets a new one."""
    return _slug(re.sub(r"^\d+[-_]", "", _SUFFIXES.sub("", path.name)))


def _subject(document: Any) -> str:
    """A name for an inline patch, such as `kubelet` or `user-volume`."""
    if kind := lookup(document, "kind"):
        return _slug(str(kind).removesuffix("Config"))
    sections = [key for part in document.values() if isinstance(part, dict) for key in part]
    return _slug("-".join(sections) if len(sections) <= 2 else "-".join(document))


def _slug(text: str) -> str:
    words = re.findall(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z0-9]+", re.sub("\ufdd0.*\ufdd2", "", text))
    return "-".join(words).lower() or "patch"
