"""Install into .tools/ the programs that only the project's own tests and benchmarks need."""

import sys
from pathlib import Path

from talosmith.programs import conda

TOOLS = Path(__file__).parent.parent / ".tools"
# By name: the conda-forge package, the program, and the folder below .tools/ that links to it.
PROGRAMS = {
    "helm3": ("kubernetes-helm 3.*", "helm", "helm3"),
    "actionlint": ("actionlint", "actionlint", "bin"),
    "helmfile": ("helmfile", "helmfile", "bin"),
    "rclone": ("rclone 1.73.*", "rclone", "bin"),
    "vault": ("vault 2.0.*", "vault", "bin"),
    "node": ("nodejs 24.*", "node", "node"),
}

for name in sys.argv[1:]:
    package, program, folder = PROGRAMS[name]
    if not (TOOLS / folder / program).exists():
        programs = conda.install(package, TOOLS / "packages")
        for each in [program, "npm"] if name == "node" else [program]:
            conda.link(programs, each, TOOLS / folder)
