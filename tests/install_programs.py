"""Install into .tools/ the programs that only the project's own tests and benchmarks need."""

import os
import sys
from dataclasses import replace
from pathlib import Path

from talosmith.model.errors import DownloadError
from talosmith.programs import catalog, conda, platforms, process, releases

TOOLS = Path(__file__).parent.parent / ".tools"
# By name: the conda-forge package, the program, and the folder below .tools/ that links to it.
PROGRAMS = {
    "helm3": ("kubernetes-helm 3.*", "helm", "helm3"),
    "actionlint": ("actionlint", "actionlint", "bin"),
    "shellcheck": ("shellcheck", "shellcheck", "bin"),
    "helmfile": ("helmfile", "helmfile", "bin"),
    "rclone": ("rclone 1.73.*", "rclone", "bin"),
    "vault": ("vault 2.0.*", "vault", "bin"),
    "node": ("nodejs 24.*", "node", "node"),
}


def install(name):
    package, program, folder = PROGRAMS[name]
    if not (TOOLS / folder / program).exists():
        programs = conda.install(package, TOOLS / "packages", os.environ.get("TALOSMITH_CONDA_MIRROR"))
        for each in [program, "npm"] if name == "node" else [program]:
            catalog.link(programs, each, TOOLS / folder)


def install_from_kubernetes(name):
    """Such as kube-controller-manager, unless it came with conda-forge's package of kube-apiserver."""
    server = catalog.installed_folder() / "kube-apiserver"
    if server.resolve().with_name(name).exists() or (TOOLS / "bin" / name).exists():
        return
    if platforms.current().is_macos:
        raise DownloadError("nobody publishes it for this Mac, so run the tests that need a cluster on Linux")
    release = releases.kubernetes(name)
    if server.exists():
        release = replace(release, version=process.version_of(str(server)))
    prefix, mirror = TOOLS / "packages" / name, os.environ.get("TALOSMITH_RELEASE_MIRROR")
    catalog.link(releases.install(name, release, prefix, mirror), name, TOOLS / "bin")


def main(names):
    """One that cannot be installed does not stop the others."""
    code = 0
    for name in names:
        try:
            (install if name in PROGRAMS else install_from_kubernetes)(name)
        except DownloadError as error:
            print(f"cannot install {name}: {error.message}", file=sys.stderr)
            code = 2
    return code


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
