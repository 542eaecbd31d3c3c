"""Argo CD's plugins. None is run, but many do no more than `kustomize build` with some flags."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, leaves, lookup
from talosmith.repo.files import is_yaml, read_file
from talosmith.snapshot.argo.tree import Tree

_KIND = "ConfigManagementPlugin"
_BUILD = re.compile(r"(?:(?:\S*/)?(?:ba)?sh -c )?kustomize build((?: (?:\.|--[\w=-]+|LoadRestrictions\w+))*)")


class Plugins:
    """As files define them, since Argo CD's own app often needs the plugin that it brings."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def build_flags(self, source: Any) -> str | None:
        """kustomize's, if that is all that the source's plugin runs."""
        if not (name := lookup(source, "plugin", "name")):
            return None
        found = {_flags(spec) for other, spec in self._defined if other == name}
        return found.pop() if len(found) == 1 else None

    @cached_property
    def _defined(self) -> list[tuple[str, Any]]:
        tree, found = self._tree, list[tuple[str, Any]]()
        for path, is_folder in tree.walk(tree.local(".")):
            if is_yaml(path) and not is_folder:
                with contextlib.suppress(InputError):  # it may be anything
                    text = read_file(tree.root, tree.inside(path)).text
                    found += _definitions(yaml.load_all(text, path)) if "generate:" in text else ()
        return found


def claiming_plugins(objects: Iterable[KubeObject]) -> dict[str, KubeObject]:
    """By name, those whose `discover` rule may take an app that names no tool. Each with its ConfigMap."""
    return {
        name: holder
        for holder in objects
        if holder.id.kind == "ConfigMap"
        for name, spec in _definitions([holder.body])
        if lookup(spec, "discover")
    }


def _definitions(documents: list[Any]) -> Iterator[tuple[str, Any]]:
    """Names and specs: of a plugin's own file, of one that a text holds, and of the chart's values."""
    places = set()
    for path, value in leaves(documents):
        if isinstance(value, str) and value != _KIND and _KIND in value:
            with contextlib.suppress(InputError):
                yield from _definitions(yaml.load_all(value, _KIND)) if "\n" in value.strip() else ()
        elif "generate" in path[2:]:
            places.add(path[: path.index("generate", 2)])
    for place in places:
        spec, owner = lookup(documents, *place), lookup(documents, *place[:-1])
        if lookup(owner, "kind") == _KIND:
            name = lookup(owner, "metadata", "name")
        elif place[-3:-1] == ("cmp", "plugins"):
            name = place[-1]
        else:
            continue
        yield f"{name}-{version}" if (version := lookup(spec, "version")) else str(name), spec


def _flags(spec: Any) -> str | None:
    words = (*items_at(spec, "generate", "command"), *items_at(spec, "generate", "args"))
    build = _BUILD.fullmatch(" ".join(map(str, words)).strip())
    return build[1] if build and not lookup(spec, "init") else None
