"""A machine config, from the render or from a node, parsed as far as it is asked for."""

from functools import cached_property
from typing import Any

from talosmith.compare.config import config_tree
from talosmith.model import machine_config, yaml
from talosmith.model.errors import ClusterError, InputError
from talosmith.model.objects import KubeObject, read_objects
from talosmith.model.paths import same

USER_PREFIX = "99-"
"""Of the IDs that Talos gives to inline and external manifests."""


class Config:
    def __init__(self, text: str, node: str) -> None:
        self.text = text
        self._node = node

    @cached_property
    def documents(self) -> list[Any]:
        try:
            return [each for each in yaml.load_all(self.text, self._node, yaml.Reader.STRICT) if each]
        except InputError:
            pass  # its message may quote the config
        raise ClusterError(
            f"the config of {self._node} is not YAML", fix="look at it with `talosctl get machineconfig`"
        )

    @cached_property
    def tree(self) -> dict[str, Any]:
        return config_tree(self.documents)

    @property
    def inline_texts(self) -> dict[str, str]:
        return machine_config.inline_texts(self.documents)

    @cached_property
    def inline(self) -> dict[str, list[KubeObject] | None]:
        """Each inline manifest's objects, by Talos's ID. None for one that cannot be read."""
        return {USER_PREFIX + name: _objects(text, name) for name, text in self.inline_texts.items()}

    @cached_property
    def downloads(self) -> dict[str, str]:
        """The URL of each manifest that the node downloads, by Talos's ID."""
        main = [machine_config.main_document(self.documents)]
        typed = machine_config.of_kind(self.documents, machine_config.EXTERNAL_KIND)
        return {
            **{f"{start}-{url}": url for url, start in machine_config.early_urls(main).items()},
            **{USER_PREFIX + url: url for url in machine_config.external_urls(main)},
            **{f"{USER_PREFIX}{each.get('name')}": str(each.get("url")) for each in typed},
        }

    @property
    def objects(self) -> list[KubeObject]:
        return [each for objects in self.inline.values() for each in objects or ()]

    def equals(self, text: str | None) -> bool:
        """As parsed documents: Talos adds comments whenever it rewrites a config."""
        if text is None:
            return False
        return text == self.text or same(self.documents, Config(text, self._node).documents)


def _objects(text: str, name: str) -> list[KubeObject] | None:
    try:
        return read_objects(yaml.load_documents(text, name), name)
    except InputError:
        return None
