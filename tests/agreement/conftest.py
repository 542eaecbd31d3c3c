import contextlib
import os
import shutil
from datetime import timedelta

import pytest

from agreement import rows
from support.cluster import running_cluster
from support.commands import program
from support.site import ADDRESSES
from support.talos_api import TalosApi
from support.talos_node import TalosNode
from support.workspace import Workspace
from talosmith.commands.render import render
from talosmith.live.credentials import Authorities
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository

_INVENTORY = "/api/v1/namespaces/kube-system/configmaps/talos-bootstrap-manifests-inventory"
_LEAN = ["--watch-cache=false", "--enable-priority-and-fairness=false"]


class Bench:
    """A repository whose last commit has the `before` of some rows, and on request its cluster."""

    def __init__(self, repo):
        self.repo, self.access, self.table, self.minor = repo, None, None, None

    def begin(self, table, minor):
        self.table, self.minor = table, minor
        self.write([])
        if self.access:
            self._boot()
        self.repo.commit()

    def write(self, changed):
        rows.write(self.repo, self.table, changed, self.minor, self.access)

    def json(self, *arguments):
        return self.repo.run(*arguments, "--format=json")

    @contextlib.contextmanager
    def running(self):
        self.begin([], 12)
        bundle = program("sops", "decrypt", self.repo.root / "bootstrap" / "talos-secrets.sops.yaml")
        authorities = Authorities.from_bundle(bundle)
        kubeconfig = authorities.kubeconfig(Repository.open(self.repo.root).cluster, timedelta(hours=1))
        with running_cluster(_LEAN, authority=authorities.kubernetes) as self.cluster:
            self.nodes = [TalosNode(name, ADDRESSES[name], cluster=self.cluster) for name in ("cp1", "w1")]
            self._boot()
            with TalosApi(authorities.talos, self.nodes, kubeconfig) as talos:
                self.access = {"talos": talos.address, "kubernetes": self.cluster.url}
                yield self

    def _boot(self):
        """The objects of earlier rows stay in the cluster. Without its inventory, Talos forgets them."""
        self.cluster.api.request("DELETE", _INVENTORY)
        files = render(Repository.open(self.repo.root), Sources(offline=True)).files
        for node in self.nodes:
            node.talos, node.downloads = rows.TALOS[self.minor], rows.downloads(self.table)
            node.boot(files[f"{node.name}.yaml"])


@pytest.fixture(scope="session")
def _answers():
    return {}


@pytest.fixture(scope="module")
def new_bench(_seed_repository, tmp_path_factory, _answers):
    """sops and helm are run once for each input, since most rows give them the same."""
    run, vendor = process.run, tmp_path_factory.getbasetemp() / "agreement-vendor"
    vendor.mkdir(exist_ok=True)

    def remembering(program, arguments, **options):
        is_random = program == "helm" and "generate" in options.get("stdin", "")
        if is_random or program not in ("sops", "helm"):
            return run(program, arguments, **options)
        key = (program, *arguments, options.get("stdin"))
        if key not in _answers:
            _answers[key] = run(program, arguments, **options)
        return _answers[key]

    def make():
        base = tmp_path_factory.mktemp("agreement")
        shutil.copytree(_seed_repository.base, base, dirs_exist_ok=True)
        repo = Workspace(base, _seed_repository.recipient)
        repo.vendor = vendor
        return Bench(repo)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SOPS_AGE_KEY_FILE", os.fspath(_seed_repository.key_file))
        patch.setenv("TALOSMITH_VENDOR", os.fspath(vendor))
        patch.setattr(process, "run", remembering)
        yield make
