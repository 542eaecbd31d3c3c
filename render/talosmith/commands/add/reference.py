"""Carrying the reference cluster's settings over to a user's cluster.yaml, Talos patch and .sops.yaml."""

import re
from collections.abc import Sequence
from typing import Any

from talosmith.commands.add.deploy import SECRET_KEYS
from talosmith.commands.add.draft import Draft
from talosmith.commands.add.presets import reference
from talosmith.commands.add.secrets import rules_of
from talosmith.model import encrypted, pins, yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import ABSENT, FieldPath, find, leaves, parse_pointer, same, to_dotted, with_value
from talosmith.model.versions import Minor
from talosmith.repo import creation_rules, edits
from talosmith.repo.creation_rules import RULES_FILE
from talosmith.repo.layout import BOOTSTRAP, BUNDLE_FILE, CLUSTER_FILES
from talosmith.talos import typed, versions
from talosmith.talos.config import MachineConfig
from talosmith.talos.derive import DELETE
from talosmith.talos.layers import is_refused_on_workers
from talosmith.talos.patches import documents_setting
from talosmith.writing.scaffold import fill_in

_TALOS = f"{BOOTSTRAP}/talos.yaml"
_VERSION = re.compile(r"v?\{\{.*?\}\}|v?\d+\.\d+\.\d+")


def _cluster_text() -> str:
    return fill_in(
        reference()[CLUSTER_FILES[0]], CLUSTER_FILES[0], dict.fromkeys(("name", "endpoint", "address"), "a")
    )


def has_entry(draft: Draft, pointer: str) -> bool:
    """An external manifest counts under any name, and at any version."""
    path, ours = parse_pointer(pointer), draft.repository().cluster_file.value
    if path[0] != "externalManifests":
        return False
    wanted = _VERSION.sub("", find(yaml.load(_cluster_text(), ""), path))
    urls = (ours.get("externalManifests") or {}).values()
    return find(ours, path) is not ABSENT or any(_VERSION.sub("", url) == wanted for url in urls)


def copy_entries(draft: Draft, pointers: Sequence[str], leave_out: FieldPath) -> None:
    """Into cluster.yaml, with the pins that they use. What the user has set stays."""
    source = _cluster_text()
    for pointer in pointers:
        if not has_entry(draft, pointer):
            path = parse_pointer(pointer)
            value = find(yaml.load(source, ""), path)
            if leave_out[:-1] == path:
                for key in [key for key in value if key != leave_out[-1]]:
                    draft.merge((*path, key), value[key], source)
            else:
                draft.merge(path, value, source)
            for name in re.findall(r"pins\['(.*?)'\]", str(value)):
                _copy_pin(draft, name)


def copy_patch(draft: Draft, preset: str, pointers: Sequence[str]) -> None:
    """Those settings of talos.yaml that no patch of the user's has, as further documents."""
    repository = draft.repository()
    theirs = written_patches(draft)
    layers: dict[str, dict[FieldPath, Any]] = {}
    for path, wanted in _settings(pointers, repository.config_version).items():
        have = [found for tree in theirs if (found := _said(tree, path)) is not ABSENT]
        if isinstance(wanted, list):
            wanted = [
                item for item in wanted if not any(isinstance(each, list) and item in each for each in have)
            ]
        elif have:
            if any(not same(value, find(have[-1], place)) for place, value in leaves(wanted) if value != {}):
                fix = f"check that it does the same as: {edits.flow(wanted)}"
                draft.note(
                    "warning",
                    f"your patch sets {to_dotted(path)} differently from what {preset} expects",
                    fix,
                )
            continue
        if wanted != []:
            layers.setdefault("talos-controlplane" if is_refused_on_workers(path) else "talos", {})[path] = (
                wanted
            )
    for layer, values in layers.items():
        append_patch(draft, layer, f"# For {preset}.\n{yaml.dump_all(documents_setting(values))}")


def written_patches(draft: Draft, *only: str) -> list[dict[str, Any]]:
    """The tree of each document of the user's patches, but for templates. `only` names layers."""
    return [
        MachineConfig([encrypted.content(each)]).tree
        for layer, files in draft.repository().layout.patches.items()
        if not only or layer in only
        for file in files
        if "{{" not in file.text and "{%" not in file.text
        for each in yaml.load_documents(file.text, file.path, yaml.Reader.STRICT)
    ]


def _settings(pointers: Sequence[str], shape: Minor) -> dict[FieldPath, Any]:
    """The reference cluster's, by their paths in a config of this shape."""
    tree = MachineConfig(yaml.load_all(reference()[_TALOS], _TALOS, yaml.Reader.STRICT)).tree
    values: dict[FieldPath, Any] = {}
    for path in map(parse_pointer, pointers):
        moved = typed.typed_values(with_value({}, path, find(tree, path)))
        values |= moved if moved and versions.has_typed_documents(shape) else {path: find(tree, path)}
    return values


def _said(tree: dict[str, Any], path: FieldPath) -> Any:
    """To delete a document is to set each of its fields."""
    return DELETE if tree.get(str(path[0])) == DELETE else find(tree, path)


def trust_cluster_key(draft: Draft, recipient: str) -> None:
    """A first rule that encrypts deploy/ to the cluster too."""
    sample = "deploy/app/secrets.sops.yaml"
    text = draft.read(RULES_FILE) if draft.exists(RULES_FILE) else ""
    found = creation_rules.find_rule(text, sample) or creation_rules.require_rule(
        rules_of(draft, BUNDLE_FILE), BUNDLE_FILE
    )
    keys = creation_rules.keys_of(found[1])
    groups = keys.get("key_groups")
    if groups and len(groups) > 1:
        raise InputError(
            "its rule has several key groups, so the cluster's age key alone could not decrypt anything",
            file=RULES_FILE,
            fix="give deploy/ a rule with one group",
        )
    path: FieldPath = ("key_groups", 0, "age") if groups else ("age",)
    age = find(keys, path)
    if groups or isinstance(age, list):
        keys = with_value(keys, path, [*(age if isinstance(age, list) else []), recipient])
    else:
        keys["age"] = f"{age.strip()},{recipient}" if isinstance(age, str) else recipient
    regex = creation_rules.covering(None, SECRET_KEYS)
    draft.replace(RULES_FILE, creation_rules.with_rule(text, 0, r"(^|/)deploy/.+\.sops\.ya?ml$", regex, keys))
    if older := [each for each in draft.yaml_files("deploy") if ".sops." in each]:
        draft.note(
            "warning",
            "the cluster's new age key cannot decrypt the existing encrypted files yet",
            f"sops updatekeys {' '.join(older)}",
        )


def _copy_pin(draft: Draft, name: str) -> None:
    """Comments need no key, so this works in an encrypted file too."""
    have = draft.repository().pins
    if name not in have:
        pin = next(each for each in pins.parse_pins(reference()[_TALOS], _TALOS) if each.name == name)
        header = reference()[_TALOS].split("\n")[pin.line - 2 : pin.line]
        own = [each for each in have.values() if each.file.startswith(f"{BOOTSTRAP}/")]
        last = max(own, key=lambda each: (each.file == have[pins.TALOS].file, each.line), default=None)
        path, line = (last.file, last.line) if last else (_own_patch(draft), 0)
        lines = draft.read(path).split("\n")
        lines[line:line] = header
        draft.replace(path, "\n".join(lines))


def append_patch(draft: Draft, layer: str, text: str) -> None:
    path = _own_patch(draft, layer)
    draft.replace(path, "---\n".join(filter(None, (draft.read(path), text))))


def _own_patch(draft: Draft, layer: str = "talos") -> str:
    """A base is shared, and an encrypted file would need its key, so then the layer gets another file."""
    files = [each for each in draft.repository().layout.patches.get(layer, ()) if each.folder == BOOTSTRAP]
    if plain := next((each for each in files if not each.is_sops), None):
        return plain.path
    draft.create(path := f"{BOOTSTRAP}/{layer}.yaml" + (".j2" if files else ""), "")
    return path
