"""`renovate-blind`: a pin that Renovate will never bump. tests/renovate verifies it with Renovate."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from talosmith.model.errors import InputError, LimitError
from talosmith.model.findings import Finding, Severity
from talosmith.model.paths import items_at, lookup
from talosmith.model.pins import Pin, parse_pins
from talosmith.model.regex import compile_re2
from talosmith.repo.files import read_text
from talosmith.rules.causes import caused_by
from talosmith.rules.files import File
from talosmith.snapshot.argo.tree import Tree

_SUFFIXES = (".json", ".jsonc", ".json5")
CONFIG_NAMES = (
    *(f"{folder}renovate{suffix}" for folder in ("", ".github/", ".gitlab/") for suffix in _SUFFIXES),
    *(f".renovaterc{suffix}" for suffix in ("", *_SUFFIXES)),
    "package.json",
)
"""In the order in which Renovate looks."""
_IGNORING_TESTS = {"config:recommended", "config:base", "config:best-practices", ":ignoreModulesAndTests"}
_ALWAYS_IGNORED = ["node_modules", "bower_components"]
_TEST_FOLDERS = ["vendor", "examples", "__tests__", "test", "tests", "__fixtures__"]
_COPY = "copy the entry of `customManagers` that `talosmith init` writes"

_Groups = dict[str, tuple[int, int]]
"""Where each named group of a match starts and ends."""


def renovate_blind(root: Path, files: Sequence[File]) -> Iterator[Finding]:
    """A repository without a Renovate config has chosen to bump by hand."""
    depth = Tree(root).from_top("x").count("/")
    top = (root, *root.parents)[depth]
    if not (name := _config_name(top)):
        if name := _config_name(root):
            message = (
                "Renovate will not bump any pin: it reads its config only at the top of the git repository"
            )
            yield _finding(message, "move it there, and put this folder in its file patterns", name)
        return
    place = "../" * depth + name
    try:
        config = _load(top, name)
    except (LimitError, RecursionError) as error:
        cause = error.message if isinstance(error, LimitError) else "nested deeper than Python's limit"
        yield _finding(f"it is {cause}, so the pins were not checked", "move some of it to a preset", place)
        return
    except (ValueError, InputError):
        message = "it is not valid JSON5, or repeats a key, so the pins were not checked"
        yield _finding(message, "run `renovate-config-validator`", place)
        return
    if obstacle := _obstacle(config):
        yield _finding(f"Renovate will not bump any pin: {obstacle[0]}", obstacle[1], place)
        return
    left_to_presets = []
    has_presets = any(re.search(r"[>/]", preset) for preset in _texts(config, "extends"))
    for file, pin in _pins(files):
        path = os.path.relpath(root / file.path, top)
        if option := _excluding_option(config, path):
            cause, fix = f"`{option}` leaves out {path}", f"change `{option}`"
        elif cause := _why_unmatched(config, path, file.source.text, pin) or "":
            fix = _COPY
        if cause and has_presets and not option:
            left_to_presets.append(pin.name)
        elif cause:
            message = f"Renovate will not bump {pin.name}: in {name}, {cause}"
            yield caused_by(option or cause, _finding(message, fix, pin.file, pin.line))
    if left_to_presets:
        message = f"only its presets, which were not read, may bump {', '.join(left_to_presets)}"
        yield _finding(message, f"if they do not, {_COPY}", place, severity="note")


def _finding(
    message: str, fix: str, file: str, line: int | None = None, severity: Severity = "warning"
) -> Finding:
    return Finding(rule="renovate-blind", severity=severity, message=message, file=file, line=line, fix=fix)


def _config_name(folder: Path) -> str | None:
    name = next((name for name in CONFIG_NAMES if (folder / name).is_file()), None)
    if name != "package.json":
        return name
    with contextlib.suppress(ValueError, InputError):
        return name if _load(folder, name) is not None else None
    return None


def _load(folder: Path, name: str) -> Any:
    text = read_text(folder / name, name)
    if name == "package.json":
        config = lookup(json.loads(text), "renovate")
        return {"extends": config} if isinstance(config, str) else config

    import json5

    return json5.loads(text or "{}", allow_duplicate_keys=name.endswith(".json5"))


def _pins(files: Sequence[File]) -> Iterator[tuple[File, Pin]]:
    for file in files:
        with contextlib.suppress(InputError):  # opening the repository reports it
            if file.is_values or file.is_talos:
                yield from ((file, pin) for pin in parse_pins(file.source.text, file.path))


def _obstacle(config: Any) -> tuple[str, str] | None:
    """What stops every pin at once, and the fix."""
    if _option(config, "enabled") is False:
        return "the regex manager is turned off", "remove `enabled: false`"
    if (enabled := _texts(config, "enabledManagers")) and not {"regex", "custom.regex"} & set(enabled):
        return "the regex manager is turned off", "add `custom.regex` to `enabledManagers`"
    try:
        for manager in _managers(config):
            for pattern in _texts(manager, "matchStrings"):
                _regex(pattern)
            for pattern in _file_patterns(manager):
                _file_matches(pattern, "")
    except ValueError as error:
        fix = "rewrite it; RE2 has no back-references and no look-around"
        return f"RE2 rejects a pattern of a custom manager ({error}), so the config is invalid", fix
    return None


def _excluding_option(config: Any, path: str) -> str | None:
    """The option that hides a file from the regex manager, if one does."""
    included = _option(config, "includePaths")
    if included and not any(path == glob or _glob_matches(glob, path) for glob in _texts(included)):
        return "includePaths"
    if (ignored := _option(config, "ignorePaths")) is None:
        tests = _IGNORING_TESTS.intersection(_texts(config, "extends"))
        keeps_tests = not tests or ":ignoreModulesAndTests" in _texts(config, "ignorePresets")
        ignored = [f"**/{folder}/**" for folder in _ALWAYS_IGNORED + ([] if keeps_tests else _TEST_FOLDERS)]
    return (
        "ignorePaths" if any(glob in path or _glob_matches(glob, path) for glob in _texts(ignored)) else None
    )


def _why_unmatched(config: Any, path: str, text: str, pin: Pin) -> str | None:
    managers = [
        manager
        for manager in _managers(config)
        if any(_file_matches(pattern, path) for pattern in _file_patterns(manager))
    ]
    if not managers:
        return "no custom manager's file pattern matches this file"
    data, cause = text.encode(), "no entry of `matchStrings` captures its version"
    for manager in managers:
        for groups in _matches(manager, data):
            # A template may take the version from any group.
            names = groups.keys() if manager.get("currentValueTemplate") else groups.keys() & {"currentValue"}
            if not any(_is_version(data, *groups[name], pin) for name in names):
                continue
            given = {*groups, *(key.removesuffix("Template") for key in manager)}
            if "datasource" in given and given & {"depName", "packageName"}:
                return None
            cause = "the manager that captures its version gives no `datasource` or no `depName`"
    return cause


def _is_version(data: bytes, start: int, end: int, pin: Pin) -> bool:
    return data[start:end] == pin.version.encode() and data.count(b"\n", 0, start) + 1 == pin.line


def _matches(manager: Any, data: bytes) -> list[_Groups]:
    patterns = [_regex(pattern) for pattern in _texts(manager, "matchStrings")]
    strategy = manager.get("matchStringsStrategy")
    if strategy == "recursive":
        found: list[tuple[_Groups, tuple[int, int]]] = [({}, (0, len(data)))]
        for pattern in patterns:
            found = [
                (outer | _groups(match, start), (start + match.start(), start + match.end()))
                for outer, (start, end) in found
                for match in pattern.finditer(data[start:end])
            ]
        return [groups for groups, _ in found]
    matches = [_groups(match) for pattern in patterns for match in pattern.finditer(data)]
    if strategy == "combination":  # one dependency a file, in which the last match of each group wins
        return [{name: span for groups in matches for name, span in groups.items()}]
    return matches


def _groups(match: Any, offset: int = 0) -> _Groups:
    return {
        name.decode(): (offset + match.start(index), offset + match.end(index))
        for name, index in match.re.groupindex.items()
        if match[index]
    }


def _managers(config: Any) -> list[Any]:
    managers = (*items_at(config, "customManagers"), *items_at(config, "regexManagers"))
    return [
        manager
        for manager in managers
        if isinstance(manager, dict) and manager.get("customType", "regex") == "regex"
    ]


def _file_patterns(manager: Any) -> list[str]:
    return _texts(manager, "managerFilePatterns") + [f"/{regex}/" for regex in _texts(manager, "fileMatch")]


def _option(config: Any, name: str) -> Any:
    return lookup(config, "regex", name, default=lookup(config, name))


def _texts(value: Any, *path: str) -> list[str]:
    """Renovate takes one text for a list of one."""
    found = lookup(value, *path)
    return [found] if isinstance(found, str) else [str(item) for item in items_at(found)]


def _file_matches(pattern: str, path: str) -> bool:
    if match := re.fullmatch(r"(!?)/(.*)/(i?)", pattern):
        regex = _regex(("(?i)" if match[3] else "") + match[2])
        return bool(regex.search(path.encode(errors="replace"))) != bool(match[1])
    return pattern == "*" or _glob_matches(pattern.lower(), path.lower())


def _glob_matches(pattern: str, path: str) -> bool:
    """As minimatch, with `dot`."""
    from wcmatch import glob

    if pattern.startswith("!"):
        return not _glob_matches(pattern[1:], path)
    return glob.globmatch(path, pattern, flags=glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.EXTGLOB)


def _regex(pattern: str) -> Any:
    """Renovate's binding to RE2 also takes JavaScript's escapes for a code point."""
    escape = r"(\\\\)|\\u(?:([0-9a-fA-F]{1,4})|\{(\w+)\})"
    return compile_re2(re.sub(escape, lambda match: match[1] or rf"\x{{{match[2] or match[3]}}}", pattern))
