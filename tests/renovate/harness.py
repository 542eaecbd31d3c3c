"""Runs the Renovate that package.json pins, on a folder, with no way out of the machine."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "node_modules" / ".bin"


@dataclass(frozen=True)
class Branch:
    name: str
    automerge: bool
    bumps: frozenset[tuple[str, str, str]]
    """File, dependency and new version."""


@dataclass(frozen=True)
class Renovate:
    repository: Path
    scratch: Path

    def validate(self) -> subprocess.CompletedProcess[str]:
        """Judge renovate.json, which the validator finds by itself as a repository's config."""
        return self.node(PROGRAMS / "renovate-config-validator", "--strict")

    def look_up(self, registry: str, *, charts_too: bool = True) -> None:
        """Extract, then ask `registry` for versions. Without `charts_too`, charts keep their own URL."""
        redirected = ["docker", "github-releases", *(["helm"] if charts_too else [])]
        rules = [
            {"matchDatasources": ["!docker", "!github-releases", "!helm"], "enabled": False},
            {"matchDatasources": redirected, "registryUrls": [registry]},
            # A host in an image's name would win over registryUrls.
            {"matchDatasources": ["docker"], "overridePackageName": "mirror/{{replace '.*/' '' depName}}"},
        ]
        config = {
            "platform": "local",
            "dryRun": "lookup",
            "onboarding": False,
            "githubTokenWarn": False,
            "fetchChangeLogs": "off",
            "reportType": "file",
            "reportPath": str(self._report),
            "packageRules": rules,
        }
        done = self.node(PROGRAMS / "renovate", RENOVATE_CONFIG=json.dumps(config))
        assert done.returncode == 0, done.stdout

    def dependencies(self, manager: str) -> list[dict[str, Any]]:
        """What one manager extracted in the last lookup, each with its `file`."""
        files = json.loads(self._report.read_text())["repositories"]["local"]["packageFiles"]
        return [{**dep, "file": file["packageFile"]} for file in files[manager] for dep in file["deps"]]

    def branches(self, edit: str = "") -> list[Branch]:
        """The pull requests that the last lookup leads to. The one named `edit` is also carried out."""
        out = self.scratch / "branches.json"
        done = self.node(HERE / "branches.mjs", self._report, out, edit)
        assert done.returncode == 0, done.stdout
        return [
            Branch(branch["name"], branch["automerge"], frozenset(map(tuple, branch["bumps"])))
            for branch in json.loads(out.read_text())
        ]

    def node(self, *arguments: str | Path, **variables: str) -> subprocess.CompletedProcess[str]:
        assert PROGRAMS.is_dir(), "Renovate is not installed: run `make renovate-test`"
        refused = self.scratch / "refused-hosts"
        done = subprocess.run(
            ["node", "--require", HERE / "loopback-only.cjs", *arguments],
            cwd=self.repository,
            # Nothing else is inherited, so no proxy, token or RENOVATE_* setting of the developer's applies.
            env={
                "PATH": os.environ["PATH"],
                "HOME": str(self.scratch),
                "TMPDIR": str(self.scratch),
                "NODE_COMPILE_CACHE": str(HERE / "node_modules" / ".cache"),
                "REFUSED_HOSTS": str(refused),
                "RENOVATE_X_IGNORE_RE2": "true",  # a native module, which --ignore-scripts leaves unbuilt
                **variables,
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=180,
        )
        assert not refused.exists(), f"Renovate tried to reach {refused.read_text().split()}"
        return done

    @property
    def _report(self) -> Path:
        return self.scratch / "report.json"
