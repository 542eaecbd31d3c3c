"""`renovate-blind`: a pin that Renovate will never bump."""

import contextlib
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from talosmith.model.errors import InputError
from talosmith.model.findings import Finding
from talosmith.model.paths import items_at, lookup
from talosmith.model.pins import Pin, parse_pins
from talosmith.repo.files import read_text
from talosmith.rules.files import File
from talosmith.snapshot.argo.tree import Tree, glob_matches

_PLACES = ("renovate", ".github/renovate", ".gitlab/renovate", ".renovaterc")
_NAMES = (*(place + suffix for place in _PLACES for suffix in (".json", ".json5")), ".renovaterc")
_JSON5 = re.compile(
    r"""("(?:\\.|[^"\\])*")|'((?:\\.|[^'\\])*)'|//[^\n]*|/\*.*?\*/|([\w$]+)(?=\s*:)|,(?=(?:\s|//[^\n]*\n)*[}\]])""",
    re.DOTALL,
)


def renovate_blind(root: Path, files: Sequence[File]) -> Iterator[Finding]:
    """A repository without a Renovate config has chosen to bump by hand."""
    tree = Tree(root)
    top = root.parents[tree.from_top("x").count("/") - 1] if "/" in tree.from_top("x") else root
    found = next(((name, at) for at in (root, top) for name in _NAMES if (at / name).is_file()), None)
    if found is None:
        return
    name, folder = found
    try:
        config = json.loads(_JSON5.sub(_as_json, read_text(folder / name, name)))
        blind = [
            (pin, cause)
            for file in files
            for pin in _pins(file)
            if (cause := _why_blind(config, file, (root / file.path).relative_to(folder).as_posix(), pin))
        ]
    except (ValueError, re.error, InputError) as error:
        message = f"cannot read it, so the pins were not tried: {getattr(error, 'msg', 'it is not text')}"
        fix = "run `renovate-config-validator`"
        yield Finding(rule="renovate-blind", severity="warning", message=message, file=name, fix=fix)
        return
    presets = any(">" in str(each) for each in items_at(config, "extends"))
    for pin, cause in blind:
        yield Finding(
            rule="renovate-blind",
            severity="warning",
            message=f"Renovate will not bump {pin.name}: in {name}, {cause}"
            + " (its presets were not read)" * presets,
            file=pin.file,
            line=pin.line,
            fix="copy the entry of `customManagers` that `talosmith init` writes",
        )


def _as_json(match: re.Match[str]) -> str:
    if match[2] is not None:
        return '"' + re.sub(r"\\.|\"", lambda m: {"\\'": "'", '"': '\\"'}.get(m[0], m[0]), match[2]) + '"'
    return match[1] or (f'"{match[3]}"' if match[3] else "")


def _pins(file: File) -> list[Pin]:
    with contextlib.suppress(InputError):  # opening the repository reports it
        if file.is_values or file.is_talos:
            return parse_pins(file.source.text, file.path)
    return []


def _why_blind(config: Any, file: File, path: str, pin: Pin) -> str | None:
    enabled = items_at(config, "enabledManagers")
    if lookup(config, "enabled") is False or (
        enabled and not {"regex", "custom.regex"} & set(map(str, enabled))
    ):
        return "the regex manager is switched off"
    if any(each in path or _file_matches(each, path) for each in map(str, items_at(config, "ignorePaths"))):
        return "`ignorePaths` covers this file"
    managers = [
        each
        for each in (*items_at(config, "customManagers"), *items_at(config, "regexManagers"))
        if any(_file_matches(str(pattern), path) for pattern in items_at(each, "managerFilePatterns"))
        or any(_regex(pattern).search(path) for pattern in items_at(each, "fileMatch"))
    ]
    if not managers:
        return "no custom manager's file pattern matches this file"
    text = file.source.text
    for pattern in (_regex(each) for manager in managers for each in items_at(manager, "matchStrings")):
        for match in pattern.finditer(text) if "currentValue" in pattern.groupindex else ():
            line = text.count("\n", 0, match.start("currentValue")) + 1
            if line == pin.line and match["currentValue"] == pin.version:
                return None
    return "no entry of `matchStrings` captures its version"


def _file_matches(pattern: str, path: str) -> bool:
    if match := re.fullmatch(r"/(.*)/(i?)", pattern):
        return bool(_regex("(?i)" * len(match[2]) + match[1]).search(path))
    return glob_matches(pattern.replace("**/", "*"), path)


def _regex(pattern: Any) -> re.Pattern[str]:
    """As in Renovate, `^` and `$` anchor to the file."""
    return re.compile(re.sub(r"\(\?<(?![=!])", "(?P<", str(pattern)))
