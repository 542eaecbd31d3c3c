"""Where nodes differ only in an address or a disk, that becomes a variable, and the rest is written once."""

import re
from collections.abc import Sequence
from typing import Any

from talosmith.commands.importing.talhelper import marks
from talosmith.commands.importing.talhelper.talconfig import Entry
from talosmith.model.paths import FieldPath, last_key, leaves, same, with_value

_KEYS = ("installDisk", "installDiskSelector", "networkInterfaces")
_MOST_VARIABLES = 6
_SAFE_TO_PASTE = re.compile(r"[\w/][\w.:/*-]*(?<!:)", re.ASCII)
_PREFIX = "node.vars."


def lift_variables(entries: Sequence[Entry]) -> None:
    """It puts marks in the entries' own values."""
    for key in _KEYS:
        if not _lift(entries, key):
            for role in dict.fromkeys(entry.role for entry in entries):
                _lift([entry for entry in entries if entry.role == role], key)


def variables_of(entry: Entry) -> dict[str, Any]:
    return {
        name.removeprefix(_PREFIX): value for name, value in entry.values.items() if name.startswith(_PREFIX)
    }


def _lift(entries: Sequence[Entry], key: str) -> bool:
    if len(entries) < 2 or not all(entry.has(key) for entry in entries):
        return False
    # Only control planes have a shared IP, and it becomes a document of its own.
    fields = [{p: v for p, v in leaves(entry.own[key], (key,)) if "vip" not in p} for entry in entries]
    if any(own.keys() != fields[0].keys() for own in fields):
        return False
    varying = [path for path in fields[0] if not all(same(own[path], fields[0][path]) for own in fields)]
    values = [own[path] for own in fields for path in varying]
    if len(varying) > _MOST_VARIABLES or not all(map(_may_be_variable, varying * len(fields), values)):
        return False
    taken = {name for entry in entries for name in entry.values}
    for path in varying:
        name = _free_name(path, taken)
        taken.add(name)
        for entry, own in zip(entries, fields, strict=True):
            entry.values[name] = own[path]
            entry.own = with_value(entry.own, path, marks.mark(name))
    return True


def _may_be_variable(path: FieldPath, value: Any) -> bool:
    """cluster.yaml is in plain text."""
    if not isinstance(value, str) or marks.names(value) or "wireguard" in path:
        return False
    return path[0] != "networkInterfaces" or bool(_SAFE_TO_PASTE.fullmatch(value))


def _free_name(path: FieldPath, taken: set[str]) -> str:
    name = last_key(path).replace("addresses", "address")
    if path[0] == "installDiskSelector":
        name = f"disk{name[0].upper()}{name[1:]}"
    names = (f"{_PREFIX}{name}{number if number > 1 else ''}" for number in range(1, len(taken) + 2))
    return next(name for name in names if name not in taken)
