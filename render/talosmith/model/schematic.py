"""Image Factory schematics: the ID is the SHA-256 of the factory's own serialisation."""

import hashlib
import re
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError, did_you_mean
from talosmith.model.paths import FieldPath, to_dotted
from talosmith.model.scalars import read_plain

# The factory's fields in its order, with their types.
_SHAPE: dict[str, Any] = {
    "owner": str,
    "overlay": {"image": str, "name": str, "options": dict},
    "customization": {
        "embeddedMachineConfiguration": str,
        "extraKernelArgs": [str],
        "meta": [{"key": int, "value": str}],
        "systemExtensions": {"officialExtensions": [str]},
        "bootloader": str,
        "secureboot": {"enrollKeys": str, "includeWellKnownCertificates": bool},
        "diskImage": {"sectorSize": int},
    },
}
_WRITTEN_IF_EMPTY = {"customization", "image", "name", "key", "value"}
_TYPE_NAMES = {
    str: "text (quote it)",
    int: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
}
# Such text, a MAC address for one, is quoted by `yaml.dump` for other readers' sake, and not by Go.
# Go does quote base-60 numbers and dates.
_PLAIN_IN_GO = r"(?![-+]?\d+(:[0-5]?\d)+(\.\d*)?$|\d{4}-\d\d?-\d\d?($|T))[-+.\d][-+.:\w]*\w"

EMPTY_SCHEMATIC = hashlib.sha256(b"customization: {}\n").hexdigest()


def schematic_id(text: str, file: str) -> str:
    schematic = _as_the_factory_holds(yaml.load(text, file, yaml.Reader.STRICT), _SHAPE, file, ())
    if schematic["customization"].get("bootloader") == "none":  # its zero value
        del schematic["customization"]["bootloader"]
    return hashlib.sha256(_go_yaml(schematic, 0).encode()).hexdigest()


def _as_the_factory_holds(value: Any, shape: Any, file: str, path: FieldPath) -> Any:
    wanted: Any = shape if isinstance(shape, type) else type(shape)
    value = wanted() if value is None else value
    if wanted is not type(value):
        raise InputError(
            f"{to_dotted(path) or 'the schematic'} must be {_TYPE_NAMES[wanted]}",
            file=file,
            fix="write it as the Image Factory shows it",
        )
    if isinstance(shape, type):
        return _sorted(value)
    if isinstance(shape, list):
        return [_as_the_factory_holds(item, shape[0], file, (*path, i)) for i, item in enumerate(value)]
    for key in value.keys() - shape.keys():
        raise InputError(
            f"the schematic has the unknown key {key!r}, so its ID cannot be computed",
            file=file,
            fix=did_you_mean(key, shape) or "remove the file and pin the ID with `# schematic: <id>`",
        )
    fields = {key: _as_the_factory_holds(value.get(key), shape[key], file, (*path, key)) for key in shape}
    if path == ("overlay",) and not any(fields.values()):
        return {}
    return {key: item for key, item in fields.items() if item or key in _WRITTEN_IF_EMPTY}


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _sorted(value[key]) for key in sorted(value)}
    return [*map(_sorted, value)] if isinstance(value, list) else value


def _go_yaml(value: Any, column: int) -> str:
    """Go's layout, which PyYAML cannot be told to use: lists are indented, to multiples of four."""
    pad, deeper = " " * column, (column + 4) // 4 * 4
    if isinstance(value, dict):
        return "".join(f"{pad}{_scalar(key, 0)}:{_after_key(item, deeper)}" for key, item in value.items())
    return "".join(
        f"{pad}- {_go_yaml(item, column + 2).lstrip()}"
        if _nests(item)
        else f"{pad}- {_scalar(item, column + 2)}\n"
        for item in value
    )


def _after_key(value: Any, column: int) -> str:
    return f"\n{_go_yaml(value, column)}" if _nests(value) else f" {_scalar(value, column)}\n"


def _nests(value: Any) -> bool:
    return isinstance(value, dict | list) and bool(value)


def _scalar(value: Any, column: int) -> str:
    if isinstance(value, str) and re.fullmatch(_PLAIN_IN_GO, value) and read_plain(value) == value:
        return value
    if isinstance(value, str) and "\n" in value and not re.search(r" (\n|\Z)|\r", value):
        indent = "4" if value[0] in " \n" else ""
        chomp = "+" if value.endswith("\n\n") else "" if value.endswith("\n") else "-"
        lines = value.removesuffix("\n").split("\n")
        return "\n".join([f"|{indent}{chomp}", *(line and " " * column + line for line in lines)])
    return yaml.dump([value]).removeprefix("- ").removesuffix("\n")
