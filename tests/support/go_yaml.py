"""YAML as a node writes it, faults included: go.yaml.in/yaml/v4, internal/libyaml/emitter.go.

Layout and block texts are the encoder's. Keys and other texts are always quoted, which reads the same.
"""

import json
import re

_BREAKS = "\n\u2028\u2029"
_NEEDS_QUOTES = re.compile(
    f"[^\t\n -~\xa0-\ud7ff\ue000-\ufefe\uff00-\ufffd]| [{_BREAKS}]| \\Z|\\A\\s*\\Z",
)


def marshal(value, minor=12):
    """Talos 1.12 has the encoder's rc.3, and later ones have rc.4 or more."""
    return _node(value, -1, minor, item=False)[1:]


def _node(value, parent, minor, item):
    """What follows a key's colon or an item's dash, to the end of its last line."""
    indent = parent + 2 if item else parent // 4 * 4 + 4
    if value and isinstance(value, dict | list):
        if isinstance(value, dict):
            entries = [f"{_scalar(key)}:{_node(value[key], indent, minor, False)}" for key in sorted(value)]
        else:
            entries = [f"-{_node(entry, indent, minor, True)}" for entry in value]
        return (" " if item else "\n" + " " * indent) + (" " * indent).join(entries)
    if isinstance(value, str) and "\n" in value and not _NEEDS_QUOTES.search(value):
        return _block(value, indent or 4, minor)
    return f" {_scalar(value)}\n"


def _block(text, indent, minor):
    # The hint says 4 though an item is indented by 2, and a leading tab gets none.
    hint = "4" if text[0] in (" " + _BREAKS if minor < 13 else " ") else ""
    chomp = "-" if text[-1] not in _BREAKS else "+" if text[-2] in _BREAKS else ""
    lines = re.sub(f"[^{_BREAKS}]+", lambda line: " " * indent + line[0], text)
    return f" |{hint}{chomp}\n{lines}" + ("\n" if chomp == "-" else "")


def _scalar(value):
    text = json.dumps(value, ensure_ascii=False)
    return re.sub("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]", lambda found: f"\\u{ord(found[0]):04x}", text)
