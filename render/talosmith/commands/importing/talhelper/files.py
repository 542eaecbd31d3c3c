"""The files of one layer: one for talconfig.yaml's settings, and a folder for the patches."""

from collections.abc import Iterator, Sequence
from typing import Any

from talosmith.commands.importing.imported import ImportedFile
from talosmith.commands.importing.talhelper import marks
from talosmith.commands.importing.talhelper.patch import Patch
from talosmith.commands.importing.talhelper.talconfig import Talconfig
from talosmith.model import yaml
from talosmith.model.paths import items_at, lookup, with_value

_UNQUOTED = "\ufdd3"


def layer_files(config: Talconfig, layer: str, patches: Sequence[Patch]) -> Iterator[ImportedFile]:
    plain: list[Patch] = []
    templated: list[Patch] = []
    for patch in (patch for patch in patches if patch.is_key):
        # The template is read after the plain file.
        is_templated = marks.names(patch.text) or any(map(patch.conflicts, templated))
        (templated if is_templated else plain).append(patch)
    for keys in filter(None, (plain, templated)):
        yield _file(config, layer, Patch("", _joined(keys), keys[0].origin, "cluster"))
    named = [patch for patch in patches if not patch.is_key]
    digits = len(str(10 * len(named)))
    for number, patch in enumerate(named, 1):
        yield _file(config, f"{layer}.d/{10 * number:0{digits}}-{patch.name}", patch)


def _file(config: Talconfig, stem: str, patch: Patch) -> ImportedFile:
    if not marks.names(patch.documents):
        return ImportedFile.like(patch.origin, stem, marks.without_marks(patch.text))
    # Any node's value does, since all that are pasted into a longer text are plain words.
    values = {name: value for entry in config.entries for name, value in config.values_of(entry).items()}
    text = marks.to_jinja(patch.text, values, config.variables.is_secret, as_written=patch.as_written)
    return ImportedFile(f"{stem}.yaml.j2", text, patch.origin.label)


def _joined(patches: Sequence[Patch]) -> str:
    """As few documents as give the same result, with the main one first."""
    mains: list[list[Patch]] = []
    typed = [patch for patch in patches if "kind" in patch.documents[0]]
    for patch in (patch for patch in patches if "kind" not in patch.documents[0]):
        if not mains or any(map(patch.conflicts, mains[-1])):
            mains.append([])
        mains[-1].append(patch)
    documents = [_with_octal_modes(_merged(main)) for main in mains] + [patch.documents[0] for patch in typed]
    return yaml.dump_all(documents).replace(_UNQUOTED, "")


def _merged(patches: Sequence[Patch]) -> Any:
    document: Any = {}
    for patch in patches:
        for path, value in patch.settings.items():
            document = with_value(document, path, value)
    return dict(sorted(document.items(), reverse=True))  # machine, then cluster


def _with_octal_modes(document: Any) -> Any:
    for index, file in enumerate(items_at(document, "machine", "files")):
        if isinstance(mode := lookup(file, "permissions"), int):
            document = with_value(
                document, ("machine", "files", index, "permissions"), f"{_UNQUOTED}{mode:#o}"
            )
    return document
