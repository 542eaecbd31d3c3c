"""A temporary copy of what a kustomization needs, so that the user's own files stay as they are."""

import contextlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.encoding import to_base64
from talosmith.model.objects import KubeObject, to_stream
from talosmith.model.paths import items_at, lookup, with_value
from talosmith.programs.watcher import temporary_folder
from talosmith.snapshot.argo.tree import Tree


class Twin:
    """It is on disk, so a Secret's values are replaced by tokens there, and put back afterwards."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree
        self.linked: set[str] = set()
        self.written: dict[str, str] = {}
        self._hidden: dict[str, Any] = {}

    def write_objects(self, path: str, objects: list[KubeObject]) -> None:
        self.written[path] = to_stream(_with_data(made, self._hide) for made in objects)

    def write_kustomization(self, path: str, kustomization: Any) -> None:
        for index, generator in enumerate(items_at(kustomization, "secretGenerator")):
            if literals := [self._hide_literal(str(text)) for text in items_at(generator, "literals")]:
                kustomization = with_value(kustomization, ("secretGenerator", index, "literals"), literals)
        self.written[path] = yaml.dump(kustomization)

    @contextlib.contextmanager
    def on_disk(self) -> Iterator[Path]:
        """It stands for git's root."""
        with temporary_folder() as name:
            for path in self.linked | self.written.keys():
                from_top = self._tree.from_top(path)
                (copy := Path(name, from_top)).parent.mkdir(parents=True, exist_ok=True)
                if path in self.written:
                    copy.write_text(self.written[path], "utf-8")
                else:
                    copy.symlink_to(self._tree.top / from_top)
            yield Path(name)

    def restored(self, built: KubeObject) -> KubeObject:
        return _with_data(built, lambda value: self._hidden.get(str(value), value)) if self._hidden else built

    def _hide(self, value: Any) -> str:
        token = f"masked{len(self._hidden):06}"  # also valid as base64
        self._hidden[token] = value
        return token

    def _hide_literal(self, literal: str) -> str:
        key, _, value = literal.partition("=")
        value = re.sub(r"""(?s)\A(["'])(.*)\1\Z""", r"\2", value)
        token = self._hide(value)
        self._hidden[to_base64(token)] = to_base64(value)
        return f"{key}={token}"


def _with_data(secret: KubeObject, change: Callable[[Any], Any]) -> KubeObject:
    if not secret.id.is_secret:
        return secret
    held = {key: data for key in ("data", "stringData") if isinstance(data := lookup(secret.body, key), dict)}
    changed = {key: {name: change(value) for name, value in data.items()} for key, data in held.items()}
    return secret.changed(secret.body | changed)
