"""The installer image, and Kubernetes's images."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from talosmith.model.paths import FieldPath
from talosmith.model.schematic import EMPTY_SCHEMATIC
from talosmith.model.versions import Version
from talosmith.model.workloads import split_image
from talosmith.talos import versions

_PLAIN_INSTALLER = "ghcr.io/siderolabs/installer"
_METAL_INSTALLER = "factory.talos.dev/metal-installer"
_FROM_A_FACTORY = re.compile(r"([^@\s]+)/([0-9a-f]{64})")


@dataclass(frozen=True)
class Image:
    reference: str
    path: FieldPath = ()
    """In the config's tree."""

    @property
    def repository(self) -> str:
        return split_image(self.reference)[0]

    @property
    def version(self) -> Version | None:
        return Version.parse(re.sub(r"-(fat|slim)$", "", split_image(self.reference)[1]))

    @property
    def talos(self) -> Version | None:
        """An installer's. Someone's own build may be numbered otherwise."""
        return self.version if self.version and self.version.major == 1 else None

    @property
    def factory(self) -> str | None:
        """An installer's repository without its schematic."""
        match = _FROM_A_FACTORY.fullmatch(self.repository)
        return match[1] if match else None

    @property
    def schematic(self) -> str | None:
        return self.repository.rpartition("/")[2] if self.factory else None

    @property
    def is_for_metal(self) -> bool:
        """Whether it is an installer after which a node takes itself for bare metal."""
        stock = (self.factory or self.repository) in (_PLAIN_INSTALLER, _METAL_INSTALLER)
        return stock and self.version is not None and versions.has_platform_installers(self.version)

    @property
    def has_no_extensions(self) -> bool:
        return self.repository == _PLAIN_INSTALLER or self.schematic == EMPTY_SCHEMATIC


def installer_image(talos: Version, factory: str | None, schematic: str | None) -> str:
    """`factory` is `installer` in cluster.yaml."""
    if not schematic and not factory and versions.publishes_an_installer(talos):
        return f"{_PLAIN_INSTALLER}:v{talos}"
    usual = _METAL_INSTALLER if versions.has_platform_installers(talos) else "factory.talos.dev/installer"
    return f"{factory or usual}/{schematic or EMPTY_SCHEMATIC}:v{talos}"


def schematic_of(extensions: Mapping[str, str]) -> str | None:
    """The Image Factory records it as an extension. Extensions without one come from another builder."""
    return extensions.get("schematic", "unknown" if extensions else None)
