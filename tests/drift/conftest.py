import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import pytest

from support.cluster import Cluster
from support.workspace import Workspace

EVERYTHING = Path(__file__).with_name("everything.yaml").read_text()
_numbers = itertools.count()


@dataclass
class Site:
    """A repository with one chart, and the cluster that it is loaded into. All is called `name`."""

    repo: Workspace
    cluster: Cluster
    name: str

    def chart(self, templates=EVERYTHING, **options):
        self.repo.chart(self.name, templates.replace("NAME", self.name), **options)

    def load(self, templates=EVERYTHING, verb="create", manager="talos", **options):
        self.chart(templates, **options)
        bodies = list(self.repo.objects().values())
        self.cluster.load(bodies, verb, manager)
        return bodies

    def kubectl(self, *arguments, **options):
        return self.cluster.kubectl(f"--namespace={self.name}", *arguments, **options)

    def patch(self, kind, *operations, manager="kubectl-edit"):
        """Each operation is `(op, path)` or `(op, path, value)`."""
        patch = json.dumps([dict(zip(("op", "path", "value"), each, strict=False)) for each in operations])
        self.kubectl("patch", kind, self.name, "--type=json", f"--field-manager={manager}", "-p", patch)

    def drift(self, *arguments, form="json"):
        return self.repo.run("drift", f"--format={form}", *self.access, *arguments)

    def errors(self, *arguments):
        """Each error, by kind and path."""
        found = [each for each in self.drift(*arguments).findings if each["severity"] == "error"]
        return {(each["object"]["kind"], each.get("path")): each for each in found}

    @property
    def access(self):
        token = self.repo.base / "token"
        token.write_text(self.cluster.server.token + "\n")
        return ["--server", self.cluster.url, "--ca", self.cluster.ca_file, "--token-file", token]


@pytest.fixture
def site(repo, cluster):
    return Site(repo, cluster, f"drift{next(_numbers)}")
