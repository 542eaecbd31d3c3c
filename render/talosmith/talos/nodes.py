"""One node before and after a roll-out."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from talosmith.compare.fields import Change
from talosmith.model.cluster import Node
from talosmith.model.paths import FieldPath, same, with_value
from talosmith.model.schematic import EMPTY_SCHEMATIC
from talosmith.model.versions import Version
from talosmith.talos import effects
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.images import Image
from talosmith.talos.moved import Differences, Moved, differences


@dataclass(frozen=True)
class NodeState:
    """A node as it runs, or as a revision wants it."""

    node: Node
    config: MachineConfig = field(repr=False)
    talos: Version
    schematic: str | None = None
    """None where git names none, or the node does not tell."""
    ciphertexts: frozenset[tuple[FieldPath, str]] = field(default=frozenset(), repr=False)
    """The encrypted values of its patches, each with its path in the config's tree."""
    hostname: str = ""
    """The one that it has, if its config sets none."""
    persists: bool = True
    """Whether it will boot with the config that it runs."""

    def is_encrypted(self, path: FieldPath) -> bool:
        return any(path == place for place, _ in self.ciphertexts)

    @property
    def registers_as(self) -> str | None:
        """The name of its Node, unless DHCP, a platform or a secret decides on it."""
        path = self.config.path_of(Setting.HOSTNAME)
        if not path or self.is_encrypted(path):
            return None
        return node_name(
            str(self.config.get(Setting.HOSTNAME)), bool(self.config.get(Setting.REGISTER_WITH_FQDN))
        )


@dataclass(frozen=True)
class NodeChange:
    before: NodeState | None
    """None for a node that has no config yet."""
    after: NodeState
    manifests: bool = False
    """Whether its inline manifests or its downloads differ."""
    stamp: bool = False
    """Whether a stamp in its config differs."""

    @property
    def node(self) -> Node:
        return self.after.node

    @property
    def changes_role(self) -> bool:
        """A node takes the other role's config, but only a reset makes it leave or join etcd."""
        if self.before is None:
            return False
        old, new = (state.config.get(Setting.ROLE) == "worker" for state in (self.before, self.after))
        return bool(old != new)

    @property
    def running(self) -> NodeState | None:
        """`before`, unless the node has to be installed."""
        return None if self.changes_role else self.before

    def held_images(self, live: Version | None = None) -> dict[FieldPath, str]:
        """The Kubernetes images that only `upgrade-k8s` may move, as the node has them or else at `live`.

        Image by image, since an upgrade that stopped halfway must be moved neither on nor back.
        """
        current = self.running.config.kubernetes_images if self.running else {}
        held = {}
        for name, image in self.after.config.kubernetes_images.items():
            now = current.get(name) or Image(f"{image.repository}:v{live or image.version}")
            if image.version and now.version != image.version:
                held[image.path] = now.reference
        return held

    @property
    def fields(self) -> list[Change]:
        """The settings that `apply-config` changes."""
        return self._differences.changes

    @property
    def moved(self) -> list[Moved]:
        """Those that it only puts in another document."""
        return self._differences.moved

    @cached_property
    def paths(self) -> list[FieldPath]:
        """Those of `fields` and `moved`, and of changed secrets, whose stand-ins may happen to be equal."""
        old = self.running.ciphertexts if self.running else frozenset()
        known = {path for path, _ in old}
        secrets = (path for path, _ in self.after.ciphertexts - old if path in known)
        return [*(field.path for field in self.fields), *(move.path for move in self.moved), *secrets]

    @property
    def differs(self) -> bool:
        """Whether it runs something else than it should."""
        return self.stamp or self.differs_beyond_stamps

    @property
    def differs_beyond_stamps(self) -> bool:
        """Even the order of a list counts."""
        if not self.running:
            return True
        return self.manifests or bool(self.paths) or not same(self.running.config.tree, self._tree_to_send)

    @property
    def needs_sync(self) -> bool:
        if not (self.running and self.node.is_control_plane):
            return False
        return self.manifests or any(map(effects.gives_manifests, self.paths))

    @property
    def needs_upgrade(self) -> bool:
        """A node's config does not tell which Talos it runs: no upgrade rewrites the installer image."""
        old, image = self.running, self.after.config.installer
        if not (old and image):
            return False
        previous = old.config.installer or image
        if image.version != self.after.talos:  # a patch names an image of the user's own
            return previous.reference != image.reference
        if old.talos != self.after.talos or (
            previous.schematic == image.schematic and previous.repository != image.repository
        ):
            return True
        wanted = EMPTY_SCHEMATIC if image.has_no_extensions else image.schematic
        return wanted is not None and wanted != (old.schematic or EMPTY_SCHEMATIC)

    @property
    def renames(self) -> bool:
        if not self.running:
            return False
        (old, old_full), (new, new_full) = (
            (str(config.get(Setting.HOSTNAME, "")), bool(config.get(Setting.REGISTER_WITH_FQDN)))
            for config in (self.running.config, self.after.config)
        )
        if (old, old_full) == (new, new_full):
            return False
        return not new or node_name(old or self.running.hostname, old_full) != node_name(new, new_full)

    @cached_property
    def _differences(self) -> Differences:
        if not self.running:
            return Differences([], [])
        return differences(self.running.config.tree, self._tree_to_send)

    @cached_property
    def _tree_to_send(self) -> Any:
        tree = self.after.config.tree
        for path, reference in self.held_images().items():
            tree = with_value(tree, path, reference)
        return tree


def node_name(hostname: str, with_domain: bool = False) -> str:
    """The name of the Node that a kubelet with this hostname registers."""
    return (hostname if with_domain else hostname.partition(".")[0]).lower()
