"""What a chart's own text says about its values: the defaults, and which keys its templates name."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import items_at, lookup, merged
from talosmith.snapshot.chart_files import chart_files, unpacked

Keys = tuple[str, ...]

_COMMENT = re.compile(r"\{\{-?\s*/\*.*?\*/\s*-?\}\}", re.DOTALL)
_ACTION = re.compile(r"\{\{-?\s*(.*?)\}\}", re.DOTALL)
_CHAIN = re.compile(r"(?:\.[A-Za-z_]\w*)+")
_STRING = re.compile(r"[\"`]([\w./-]+)[\"`]")
_TEST = re.compile(r"(else )?if\b")


class ChartText:
    def __init__(self, chart: Path, dependencies: Sequence[Path], own_defaults: bool) -> None:
        """Without `own_defaults`, the chart's values.yaml is among the values to be judged."""
        self._mounts: set[Keys] = {()}
        self._read: set[Keys] = set()
        self._taken_whole: set[Keys] = set()
        self._words: set[str] = set()
        self._last_words: set[str] = set()
        files = chart_files(chart)
        self.name = str(lookup(_parsed(files, "Chart.yaml"), "name"))
        for each in dependencies:
            files |= {f"charts/{each.name}/{path}": data for path, data in chart_files(each).items()}
        if not own_defaults:
            self.learn(files.pop("values.yaml", b"").decode(errors="replace"))
        self.defaults = self._chart(files, ())

    def learn(self, text: str) -> None:
        """From a template, or from values that a chart may pass to `tpl`."""
        for action in _ACTION.findall(_COMMENT.sub("", text)):
            self._words.update(w for each in _STRING.findall(action) for w in (each, *each.split(".")))
            whole = not _TEST.match(action)
            for chain in _CHAIN.findall(action):
                steps = tuple(chain[1:].split("."))
                if "Values" in steps:
                    steps = steps[steps.index("Values") + 1 :]
                    self._read.update(steps[:length] for length in range(1, len(steps) + 1))
                    self._taken_whole.update([steps] * whole)
                else:
                    # Below a variable or a `with`, a name may belong to any part of the values.
                    self._words.update(steps)
                    self._last_words.update(steps[-1:] * whole)
            self._last_words.update(_STRING.findall(action) if "index" in action or "dig" in action else ())

    def names(self, path: Keys) -> bool:
        return path[-1] in self._words or self.reads(path)

    def reads(self, path: Keys) -> bool:
        """Whether a template spells the whole path."""
        return any(each in self._read for each in self._views(path))

    def takes_whole(self, path: Keys) -> bool:
        """Whether a template may pass this mapping on, with any keys that it has."""
        return path[-1] in self._last_words or any(each in self._taken_whole for each in self._views(path))

    def _views(self, path: Keys) -> Iterator[Keys]:
        """The path as the chart and each of its subcharts know it."""
        return (path[len(m) :] for m in self._mounts if path[: len(m)] == m and len(path) > len(m))

    def _chart(self, files: Mapping[str, bytes], mount: Keys) -> Any:
        self._mounts.add(mount)
        below: dict[str, dict[str, bytes]] = {}
        for path, data in files.items():
            if match := re.fullmatch(r"charts/([^/]+)/(.+)", path):
                below.setdefault(match[1], {})[match[2]] = data
            elif re.fullmatch(r"charts/[^/]+\.tgz", path):
                below[path] = unpacked(data)
            elif b"{{" in data and not path.endswith(".md"):
                self.learn(data.decode(errors="replace"))
        needs = [
            e
            for name in ("Chart.yaml", "requirements.yaml")
            for e in items_at(_parsed(files, name), "dependencies")
        ]
        for each in needs:
            self._words.update(re.split(r"[.,\s]+", str(lookup(each, "condition", default=""))))
        defaults: dict[str, Any] = {"global": {}}
        for part in below.values():
            name = str(lookup(_parsed(part, "Chart.yaml"), "name"))
            for alias in {str(lookup(e, "alias") or name) for e in needs if lookup(e, "name") == name} or {
                name
            }:
                theirs = self._chart(part, (*mount, alias))
                defaults = merged(defaults, {alias: theirs, "global": theirs.get("global") or {}})
        if any(lookup(each, "tags") for each in needs):
            self._words.add("tags")
            self._last_words.add("tags")
        own = _parsed(files, "values.yaml")
        return merged(defaults, own if isinstance(own, dict) else {})


def _parsed(files: Mapping[str, bytes], name: str) -> Any:
    with contextlib.suppress(InputError):
        return next(iter(yaml.load_all(files.get(name, b"").decode(errors="replace"), name)), None)
    return None
