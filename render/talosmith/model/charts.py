"""A chart's address, and what its archive says of itself."""

import re
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talosmith.model.errors import InputError
from talosmith.model.paths import items_at, lookup
from talosmith.model.pins import Pin
from talosmith.model.versions import Version

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]*")
_REPOSITORY = re.compile(r"(https?|oci)://[^/\s@]+(/\S*)?")


@dataclass(frozen=True)
class ChartRef:
    """Checked on the way in, since its parts become file names and arguments."""

    repository: str
    """`https://host/path`, or `oci://host/path` without the chart's own name."""
    name: str
    version: str

    def __post_init__(self) -> None:
        if not _NAME.fullmatch(self.name):
            raise InputError(
                f"{self.name!r} is not a chart's name", fix="use letters, digits, `.`, `_` and `-`"
            )
        if not _REPOSITORY.fullmatch(self.repository):
            raise InputError(
                f"the repository of the chart {self.name} is not an https://, http:// or oci:// address",
                fix="write the whole address; give any password to `helm repo add` or `helm registry login`",
            )
        if not Version.parse(self.version):
            raise InputError(
                f"{self.version!r} is not an exact version, so helm would treat it as a range",
                fix="pin all three numbers, such as 1.2.3",
            )

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def is_oci(self) -> bool:
        return self.repository.startswith("oci://")

    @property
    def spellings(self) -> tuple[str, str]:
        """The version as pinned, and with its `v` added or taken off."""
        return self.version, self.version[1:] if self.version.startswith("v") else f"v{self.version}"

    @classmethod
    def from_pin(cls, pin: Pin) -> "ChartRef":
        name = (pin.package_name or pin.name).removeprefix("oci://")
        registry = (pin.registry_url or "").rstrip("/")
        if pin.datasource == "docker":
            path, _, name = "/".join(filter(None, (registry.rpartition("://")[2], name))).rpartition("/")
            # As in Docker, a first part with no dot or port is an account on Docker Hub.
            on_hub = path and not re.match(r"[^/]*[.:]|localhost(/|$)", path)
            registry = f"oci://{'registry-1.docker.io/' if on_hub else ''}{path}"
        elif pin.datasource != "helm" or not registry.startswith("http"):
            raise InputError(
                "this pin does not name a chart in a way that Renovate can look up",
                file=pin.file,
                line=pin.line - 1,
                fix="write `datasource=helm depName=CHART registryUrl=https://...`, "
                "or for an OCI chart `datasource=docker depName=HOST/PATH/CHART`",
            )
        try:
            return cls(registry, name, pin.version)
        except InputError as error:
            error.file, error.line = pin.file, pin.line - bool(Version.parse(pin.version))
            raise


@dataclass(frozen=True)
class ChartFolder:
    """A chart that lies in the git repository."""

    path: str
    """From the cluster's folder."""
    name: str
    version: str
    app_version: str

    def __str__(self) -> str:
        return f"in {self.path}"


@dataclass(frozen=True)
class Chart:
    """A chart that is on this machine."""

    ref: ChartRef | ChartFolder
    archive: Path
    """Or its folder."""
    version: str
    app_version: str
    dependencies: tuple[Path, ...] = ()
    """What `helm dependency build` would put into that folder."""
    stale: tuple[str, ...] = ()
    """The names of the archives that it would remove from there."""


def missing_dependencies(
    read: Callable[[str], Any], present: Container[str]
) -> Iterator[tuple[str, str, str]]:
    """The address, name and version of each chart that `helm dependency build` would add to a folder.

    `read` gives the value of one of its files, or None. `present` are the names in its charts/.
    """

    def listed(*names: str) -> list[Any]:
        return [entry for name in names for entry in items_at(read(name), "dependencies")]

    locked = listed("Chart.lock", "requirements.lock")
    for entry in listed("Chart.yaml", "requirements.yaml"):
        name, address, version = (
            str(lookup(entry, key, default="")) for key in ("name", "repository", "version")
        )
        if not Version.parse(version):
            version = next((str(lookup(e, "version")) for e in locked if lookup(e, "name") == name), version)
        if address and name not in present and f"{name}-{version}.tgz" not in present:
            yield address, name, version
