"""Installing talosctl from Sidero Labs' releases, or from a mirror of them."""

import hashlib
import platform
from pathlib import Path

from talosmith.model.errors import DownloadError
from talosmith.model.versions import Version
from talosmith.programs.cache import write_whole
from talosmith.programs.download import download

MIRROR_VARIABLE = "TALOSMITH_TALOS_MIRROR"
_RELEASES = "https://github.com/siderolabs/talos/releases/download"
_CHECKSUMS = "sha256sum.txt"
_GO_NAMES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "armv7"}


def install_talosctl(version: Version, folder: Path, mirror: str | None) -> Path:
    """In a prefix below `folder`, as conda-forge's would be. Returns its `bin`."""
    machine = platform.machine().lower()
    name = f"talosctl-{platform.system().lower()}-{_GO_NAMES.get(machine, machine)}"
    release, program = (
        f"{(mirror or _RELEASES).rstrip('/')}/v{version}",
        folder / f"talosctl-{version}/bin/talosctl",
    )
    listing = download(f"{release}/{_CHECKSUMS}", f"the checksums of Talos v{version}").decode(
        errors="replace"
    )
    lines = (line.split() for line in listing.splitlines())
    wanted = next((words[0].lower() for words in lines if words[1:] in ([name], [f"*{name}"])), None)
    if wanted is None:
        raise DownloadError(f"the {_CHECKSUMS} of Talos v{version} lists no {name}")
    if not (program.is_file() and hashlib.sha256(program.read_bytes()).hexdigest() == wanted):
        data = download(f"{release}/{name}", f"{name} v{version}", program=True)
        if (found := hashlib.sha256(data).hexdigest()) != wanted:
            raise DownloadError(
                f"{name} was not installed: its checksum is {found}, and {_CHECKSUMS} says {wanted}"
            )
        write_whole(program, data, 0o755)
    return program.parent
