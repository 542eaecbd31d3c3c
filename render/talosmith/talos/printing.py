"""How `talosctl get` prints a manifest. Its YAML encoder corrupts some multi-line strings.

The node and talosctl each encode it, and talosctl parses the result, in every form of output. A sync reads
protobuf and is not affected. See writeBlockScalarHints in github.com/yaml/go-yaml, and its issue 65.
"""

import re
from typing import Any

from talosmith.model.paths import same

_NOT_YAML = re.compile(r"\byaml(: | load error)")
_INDENT_IN_DOUBT = re.compile(r"\t|[\n\u2028\u2029]+[ \t]")


def is_unprintable(stderr: str) -> bool:
    return bool(_NOT_YAML.search(stderr))


def may_be_unprintable(value: Any, level: int = 0) -> bool:
    """`level` is 0 for an item of a list, 1 for a field of one, and so on."""
    if isinstance(value, dict):
        return any(_is_fragile(key, 0) or may_be_unprintable(item, level + 1) for key, item in value.items())
    if isinstance(value, list):
        return any(map(may_be_unprintable, value))
    return _is_fragile(value, level)


def prints_as(value: Any, printed: Any, level: int = 0) -> bool:
    if isinstance(value, dict) and isinstance(printed, dict):
        return value.keys() == printed.keys() and all(
            prints_as(item, printed[key], level + 1) for key, item in value.items()
        )
    if isinstance(value, list) and isinstance(printed, list):
        return len(value) == len(printed) and all(map(prints_as, value, printed))
    if _is_fragile(value, level) and isinstance(printed, str):
        # It may lose indentation, and last lines that then look like comments.
        lines, kept = _lines(value), _lines(printed)
        return lines[: len(kept)] == kept and all(line.startswith("#") for line in lines[len(kept) :])
    return same(value, printed)


def _is_fragile(value: Any, level: int) -> bool:
    """In and right below an item, the encoder states a wrong indentation. Elsewhere it may state none."""
    if not isinstance(value, str) or "\n" not in value:
        return False
    return value[0].isspace() if level < 2 else bool(_INDENT_IN_DOUBT.match(value))


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
