"""The operating system and the processor that programs are installed for."""

import platform
from dataclasses import dataclass

SUPPORTED = "Linux and macOS, on x86-64 and arm64"
_GO_NAMES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "armv7"}


@dataclass(frozen=True)
class Platform:
    """In Go's names, which the makers' releases use."""

    os: str
    arch: str

    def __str__(self) -> str:
        return f"{self.os}-{self.arch}"

    @property
    def is_macos(self) -> bool:
        return self.os == "darwin"

    @property
    def is_supported(self) -> bool:
        return self.os in ("linux", "darwin") and self.arch in ("amd64", "arm64")

    @property
    def conda_name(self) -> str:
        names = {"amd64": "64", "arm64": "arm64" if self.is_macos else "aarch64", "armv7": "armv7l"}
        return f"{'osx' if self.is_macos else self.os}-{names.get(self.arch, self.arch)}"


def current() -> Platform:
    machine = platform.machine().lower()
    return Platform(platform.system().lower(), _GO_NAMES.get(machine, machine))
