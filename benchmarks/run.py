"""Run each comparison of docs/benchmarks.md side by side, and print ratios and peak memory."""

import argparse
import compileall
import os
import shutil
import sys
import tempfile
from pathlib import Path

import growth
import interrupts
import rivals
from measure import side_by_side, with_differences

import apps
import talosmith
from talosmith.commands.init import init
from talosmith.commands.rehearse.talos import first_boot
from talosmith.commands.vendor import vendor
from talosmith.model import yaml
from talosmith.model.objects import to_stream
from talosmith.programs import catalog, git, sandbox
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.report.text import table
from talosmith.snapshot.secrets import Decrypted
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.variables import external_manifests

TALOSMITH = [Path(sys.executable).with_name("talosmith"), "--offline"]
# What two copies of a chart would both give.
SHARED = ["Cluster*", "CustomResourceDefinition", "*Class", "CSIDriver", "*Configuration", "Namespace"]
SHARED += ["*AdmissionPolicy*", "*/kube-system/*", "*/cilium-secrets/*"]


class Bench:
    def __init__(self, folder, charts, rounds):
        self.folder, self.rounds = folder, rounds
        os.environ["PATH"] += f"{os.pathsep}{catalog.installed_folder()}"
        os.environ["SOPS_AGE_KEY_FILE"] = str(folder / "key.txt")
        init(folder / "home", name="home", endpoint="https://192.0.2.10:6443", key_file=folder / "key.txt")
        self.repository = Repository.open(folder / "home")
        for error in vendor(self.repository, Sources(charts, offline=bool(charts)), folder / "charts")[1]:
            sys.exit(str(error))
        os.environ["TALOSMITH_VENDOR"] = str(folder / "charts")
        self.sources = Sources(offline=True)

    def compare(self, work, ours, against, theirs, target, rounds=None, *, cpu=False):
        """A row of the table. Without a `target`, it only informs."""
        costs = side_by_side([ours, theirs], rounds or self.rounds)
        mine, other = (cost.cpu_seconds if cpu else cost.seconds for cost in costs)
        verdict = (f"{target}", "yes" if mine / other <= target else "NO") if target else ("", "")
        figures = f"{mine:.3f} s", f"{other:.3f} s", f"{mine / other:.2f}"
        return work, against, *figures, *verdict, f"{costs[0].megabytes:.0f} MB"

    def file(self, name, text):
        (self.folder / name).write_text(text)
        return self.folder / name

    def render(self, name="home"):
        return [*TALOSMITH, "-C", self.folder / name, "render", self.folder / f"{name}-out"]

    def grown(self, name, *, nodes=1, copies=1):
        """The command that renders the reference cluster with more nodes, or more copies of each chart."""
        bootstrap = shutil.copytree(self.repository.root, self.folder / name) / "bootstrap"
        cluster = self.repository.cluster_file.value
        charts = dict(cluster["charts"])
        for number in range(1, copies):
            for chart, release in self.repository.releases.items():
                copy = f"{chart}{number}"
                shutil.copy(bootstrap / release.file.name, bootstrap / release.file.name.replace(chart, copy))
                charts[copy] = {"apiVersions": list(release.options.api_versions), "drop": SHARED}
        machines = [{"name": f"n{n}", "role": "controlplane" if n < 3 else "worker"} for n in range(nodes)]
        (bootstrap / "cluster.yaml").write_text(yaml.dump(cluster | {"charts": charts, "nodes": machines}))
        return self.render(name)

    def rendering(self):
        script = self.file(
            "render.sh", rivals.shell_script(self.repository, self.sources, self.folder / "script.yaml")
        )
        yield self.compare("render", self.render(), "shell script", ["bash", script], 0.85)
        helmfile = [
            "helmfile",
            "-f",
            self.file("helmfile.yaml", rivals.helmfile(self.repository, self.sources)),
        ]
        yield self.compare(
            "render",
            self.render(),
            "helmfile",
            [*helmfile, "template", "--include-crds", "--skip-deps"],
            1.0,
        )
        # What repo/quick_schema.py saves.
        start = "import sys, jsonschema, talosmith.__main__ as main; sys.exit(main.run())"
        eager = [sys.executable, "-c", start, *self.render()[1:]]
        yield self.compare("render, importing jsonschema", eager, "render", self.render(), None)

    def checking(self):
        keyless = ["env", "-u", "SOPS_AGE_KEY_FILE", *TALOSMITH, "-C", self.repository.root]
        render = [*keyless, "render", "--keyless", self.folder / "keyless-out"]
        yield self.compare("check", [*keyless, "check"], "keyless render", render, 2)

    def growth(self):
        yield self.compare("40 charts", self.grown("forty", copies=10), "4 charts", self.render(), 10, 3)
        yield self.compare(
            "100 nodes", self.grown("hundred", nodes=100), "10 nodes", self.grown("ten", nodes=10), 10, 3
        )

    def scaling(self):
        yield from growth.rows(self, TALOSMITH, growth.OFFLINE)
        with sandbox.api_server() as server:
            os.environ["KUBECONFIG"] = str(self.file("kubeconfig", _kubeconfig(server)))
            yield from growth.rows(self, TALOSMITH, growth.LIVE, server)

    def reviewing(self):
        yield apps.one_bump(self, TALOSMITH)
        for kind, value, target in (("like", "1", 1), ("unlike", "{{ node.name }}", None)):
            render, root = self.grown(kind, nodes=100), self.folder / kind
            patch = root / "bootstrap/talos.d/labels.yaml.j2"
            patch.parent.mkdir()
            patch.write_text(f"machine: {{nodeLabels: {{before: '{value}'}}}}\n")
            git.commit_all(root, "nodes")
            patch.write_text(patch.read_text().replace("before", "after"))
            diff = with_differences([*TALOSMITH, "-C", root, "diff"])
            yield self.compare(
                f"diff of 100 {kind} nodes, CPU", diff, "their render", render, target, 1, cpu=True
            )

    def drifting(self):
        repository = self.repository
        objects = Snapshot(repository, self.sources, Decrypted()).manifests_patch.objects  # with the stamps
        crds = [
            o
            for each in external_manifests(repository, self.sources)
            for o in self.sources.manifest(each).objects
        ]
        with sandbox.api_server(
            ["--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook"]
        ) as server:
            first_boot(server.api, [*crds, *objects], repository.talos)
            os.environ["KUBECONFIG"] = str(self.file("kubeconfig", _kubeconfig(server)))
            drift = [*TALOSMITH, "-C", repository.root, "drift"]
            helm = rivals.helm_template(
                repository, self.sources, "cilium", repository.root / "bootstrap/cilium-values.yaml"
            )
            by_hand = f"{helm} --show-only templates/cilium-configmap.yaml && "
            by_hand += "kubectl --namespace kube-system get configmap cilium-config --output yaml"
            weekly = [*drift, "cilium", "--only", "configmap/cilium-config"]
            yield self.compare(
                "drift, one ConfigMap", weekly, "helm + kubectl get", ["sh", "-c", by_hand], 2.5
            )
            stream = self.file("objects.yaml", to_stream(objects))
            # Its exit code 1 only says that there are differences.
            both = f'"$@" && {{ kubectl diff --server-side --force-conflicts -f {stream} || [ $? = 1 ]; }}'
            inline = [*drift, *repository.component_names]
            yield self.compare(
                "drift, all inline",
                inline,
                "render + kubectl diff",
                ["sh", "-c", both, "sh", *self.render()],
                1.0,
            )

    def rehearsing(self):
        rehearse = [*TALOSMITH, "-C", self.repository.root, "rehearse"]
        yield self.compare("rehearse", rehearse, "API server start", _start_server, 4, 3)

    def starting(self):
        yield self.compare(
            "--help", [TALOSMITH[0], "--help"], "python -c pass", [sys.executable, "-c", "pass"], 4, 30
        )

    def stopping(self):
        yield from interrupts.each_command(self, TALOSMITH)


def _start_server():
    with sandbox.api_server():
        pass


def _kubeconfig(server):
    return yaml.dump(
        {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "clusters": [
                {
                    "name": "a",
                    "cluster": {"server": server.url, "certificate-authority": f"{server.folder}/ca.crt"},
                }
            ],
            "users": [{"name": "a", "user": {"token": server.token}}],
        }
    )


def main():
    parts = (
        "rendering",
        "checking",
        "growth",
        "scaling",
        "reviewing",
        "drifting",
        "rehearsing",
        "starting",
        "stopping",
    )
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charts", type=Path, help="a vendor folder; without it, the charts are downloaded")
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--only", choices=parts, action="append")
    args = parser.parse_args()
    compileall.compile_dir(Path(talosmith.__file__).parent, quiet=1)  # as pip does
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), args.charts, args.rounds)
        rows = []
        for part in args.only or parts:
            print(f"{part}...", file=sys.stderr)
            rows += getattr(bench, part)()
    print(table(("work", "against", "ours", "theirs", "ratio", "target", "met", "peak memory"), rows))


if __name__ == "__main__":
    main()
