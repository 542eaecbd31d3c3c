"""Image Factory schematics: the ID is the SHA-256 of the factory's own serialisation."""

import hashlib
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError, did_you_mean

# The factory's fields in its order. None marks a value that is taken as it comes.
_SHAPE: dict[str, Any] = {
    "owner": None,
    "overlay": {"image": None, "name": None, "options": None},
    "customization": {
        "embeddedMachineConfiguration": None,
        "extraKernelArgs": None,
        "meta": {"key": None, "value": None},
        "systemExtensions": {"officialExtensions": None},
        "bootloader": None,
        "secureboot": {"enrollKeys": None, "includeWellKnownCertificates": None},
        "diskImage": {"sectorSize": None},
    },
}


def schematic_id(text: str, file: str) -> str:
    schematic = _ordered(yaml.load(text, file, yaml.Reader.STRICT) or {}, _SHAPE, file)
    schematic.setdefault("customization", {})
    return hashlib.sha256(_go_yaml(schematic, 0).encode()).hexdigest()


EMPTY_SCHEMATIC = hashlib.sha256(b"customization: {}\n").hexdigest()


def _ordered(value: Any, shape: dict[str, Any] | None, file: str) -> Any:
    if shape is None or value is None:
        return _sorted(value)
    if isinstance(value, list) and "key" in shape:
        return [{"key": 0, "value": ""} | _ordered(item or {}, shape, file) for item in value]
    if not isinstance(value, dict):
        raise InputError(
            f"expected a mapping with {', '.join(shape)}", file=file, fix="see the Image Factory's docs"
        )
    for key in value.keys() - shape.keys():
        raise InputError(
            f"the schematic has the unknown key {key!r}, so its ID cannot be computed",
            file=file,
            fix=did_you_mean(key, shape) or "remove the file and pin the ID with `# schematic: <id>`",
        )
    fields = {key: _ordered(value.get(key), inner, file) for key, inner in shape.items()}
    return {key: item for key, item in fields.items() if item}


def _sorted(value: Any) -> Any:
    return {key: _sorted(value[key]) for key in sorted(value)} if isinstance(value, dict) else value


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
    head, *block = yaml.dump([value]).removeprefix("- ").removesuffix("...\n").split("\n")[:-1]
    return "\n".join([head, *(line and " " * column + line[2:] for line in block)])
