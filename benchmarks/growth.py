"""Each kind of input against a tenth as much of it, through the real command.

A case fills an empty repository, and returns the command's arguments. The sizes are large enough that
quadratic work would outweigh the start of the command.
"""

import json
import random
import shutil
import subprocess

from talosmith.model import yaml
from talosmith.model.objects import identify
from talosmith.programs import git

_TARGET = 10
_GIT = "https://git.example.com/cluster.git"
_ARGO = "argoproj.io/v1alpha1"
_PINS = """\
# renovate: datasource=github-releases depName=siderolabs/talos
# version: v{0.talos}
# renovate: datasource=github-releases depName=kubernetes/kubernetes
# version: v{0.kubernetes}
"""

OFFLINE, LIVE = [], []
"""Each case, with its name and its small size. Those of `LIVE` need an API server."""


def rows(bench, talosmith, cases, server=None):
    for case, work, size in cases:
        # Exit 1 says that there are findings.
        run = ["sh", "-c", '"$@"; [ $? -le 1 ]', "sh", *talosmith, "-C"]
        repos = {n: Repo(bench, f"{case.__name__}-{n}".replace("_", "-"), server) for n in (10 * size, size)}
        large, small = ([*run, repo.root, *case(repo, n)] for n, repo in repos.items())
        yield bench.compare(work.format(f"{10 * size:,}"), large, "a tenth as many", small, _TARGET, 1)


class Repo:
    """A cluster with no charts. Its `name` is also that of its namespace."""

    def __init__(self, bench, name, server):
        self.name, self.root, self.server = name, bench.folder / name, server
        self.cluster = {"name": "home", "endpoint": "https://192.0.2.10:6443"}
        self.write("bootstrap/cluster.yaml", self.cluster)
        self.save("bootstrap/namespace.yaml", thing("Namespace", name))
        (self.root / "bootstrap/talos.yaml").write_text(_PINS.format(bench.repository))
        for path in (".sops.yaml", "bootstrap/talos-secrets.sops.yaml"):
            shutil.copy(bench.repository.root / path, self.root / path)

    def write(self, path, *documents):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(yaml.dump_all(documents))

    def save(self, path, *objects):
        self.write(path, *map(self._placed, objects))

    def encrypt(self, path, *objects):
        self.save(path, *objects)
        subprocess.run(["sops", "encrypt", "--in-place", path], cwd=self.root, check=True)

    def add_apps(self, names):
        """Talos applies an Application for each, whose folder is in deploy/."""
        self.save("bootstrap/apps.yaml", _APPLICATIONS, *map(self.application, names))

    def application(self, name):
        source = {"repoURL": _GIT, "path": f"deploy/{name}"}
        destination = {"server": "https://kubernetes.default.svc", "namespace": self.name}
        return thing("Application", name, _ARGO, spec={"source": source, "destination": destination})

    def commit(self):
        git.commit_all(self.root, "before")
        return git.resolve(self.root, "HEAD")

    def change(self, before, after, path="bootstrap/objects.yaml"):
        self.save(path, *before)
        self.commit()
        self.save(path, *after)
        return ["diff"]

    def create(self, *objects, manager="kubectl-edit"):
        """In the live cluster."""
        api = self.server.api
        for body in map(self._placed, (thing("Namespace", self.name), *objects)):
            while not (resource := api.resource(body["apiVersion"], body["kind"])):
                api.resource(body["apiVersion"], body["kind"], refresh=True)
            path = f"{resource.path(identify(body).namespace)}?fieldManager={manager}"
            response = api.request("POST", path, body)
            assert response.ok or response.status == 409, response.message

    def _placed(self, body):
        if body["kind"] in ("Namespace", "CustomResourceDefinition"):
            return body
        return body | {"metadata": {"namespace": self.name} | body["metadata"]}


def thing(kind, name, api="v1", **fields):
    return {"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields}


def config_map(name, **data):
    return thing("ConfigMap", name, data=data)


def deployment(name, **container):
    pod = {"containers": [{"name": "main", "image": "example.com/main:1", **container}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return thing("Deployment", name, "apps/v1", spec=spec)


def reader(name, source, key="key", **container):
    env = [{"name": "VALUE", "valueFrom": {"configMapKeyRef": {"name": source, "key": key}}}]
    return deployment(name, env=env, **container)


_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_APPLICATIONS = thing(
    "CustomResourceDefinition",
    "applications.argoproj.io",
    "apiextensions.k8s.io/v1",
    spec={
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": "Application", "plural": "applications"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": _ANYTHING}],
    },
)


def case(cases, work, size):
    return lambda function: cases.append((function, work, size)) or function


@case(OFFLINE, "check, {} objects with references and exemptions", 300)
def references(repo, size):
    """A third of the references are right, a third lack the key, and a third the ConfigMap."""
    numbers = range(size // 2)
    targets = [((f"map{n}", "key"), (f"map{n}", "kye"), (f"lost{n}", "key"))[n % 3] for n in numbers]
    maps = [config_map(f"map{n}", key="1") for n in numbers]
    repo.add_apps(["app"])
    repo.save("deploy/app/all.yaml", *maps, *(reader(f"user{n}", *targets[n]) for n in numbers))
    ignore = [{"rule": "secret-ref", "target": f"Deployment/user{n}"} for n in numbers[::2]]
    repo.write("bootstrap/cluster.yaml", repo.cluster | {"check": {"ignore": ignore}})
    return ["check"]


@case(OFFLINE, "check, {} findings in one document", 500)
def findings(repo, size):
    secret = thing("Secret", "clear", stringData={f"password{n}": f"hunter{n}" for n in range(size)})
    repo.save("bootstrap/objects.yaml", secret)
    return ["check"]


@case(OFFLINE, "check, {} apps", 50)
def apps(repo, size):
    repo.add_apps([f"app{n}" for n in range(size)])
    for n in range(size):
        repo.save(f"deploy/app{n}/all.yaml", config_map(f"map{n}", key="1"), reader(f"user{n}", f"map{n}"))
    return ["check"]


@case(OFFLINE, "diff, {} changed apps", 30)
def changed_apps(repo, size):
    apps(repo, size)
    repo.commit()
    for n in range(size):
        repo.save(f"deploy/app{n}/all.yaml", config_map(f"map{n}", key="2"), reader(f"user{n}", f"map{n}"))
    return ["diff"]


@case(OFFLINE, "diff, {} changed objects, as Markdown", 200)
def changed_objects(repo, size):
    users = [reader(f"user{n}", f"map{n}") for n in range(size // 2)]
    before, after = ([config_map(f"map{n}", key=f"{v}{n}") for n in range(size // 2)] for v in "ab")
    return [*repo.change([*before, *users], [*after, *users[::2]]), "--format=markdown"]


@case(OFFLINE, "diff, a dashboard of {} panels", 200)
def dashboard(repo, size):
    def panels(step):
        panel = {"type": "graph", "gridPos": {"h": 8, "w": 12}, "options": {"legend": True}}
        values = [panel | {"id": n + step, "title": f"panel {n + n % 7 * step}"} for n in range(size)]
        return [config_map("dashboard", json=json.dumps({"panels": values}))]

    return repo.change(panels(0), panels(1))


@case(OFFLINE, "diff, {} lines of text", 2000)
def lines(repo, size):
    """They are few different ones, and every tenth is changed."""
    before = random.Random(0).choices([f"line {n}" for n in range(20)], k=size)
    after = [line if n % 10 else "line 0" for n, line in enumerate(before)]
    return repo.change(*([config_map("text", text="\n".join(side))] for side in (before, after)))


@case(OFFLINE, "diff, {} arguments in four ways", 500)
def arguments(repo, size):
    """Shifted, shuffled, all changed, and all alike."""
    flags = [f"--flag{n}=1" for n in range(size)]
    edits = [
        (flags, ["--new", *flags[:-1]]),
        (flags, random.Random(0).sample(flags, size)),
        (flags, [f"{flag}0" for flag in flags]),
        (["-v", "-x"] * (size // 2), ["-x", "-v", "-v", "-x"] * (size // 4)),
    ]
    return repo.change(*([deployment(f"d{n}", args=e[side]) for n, e in enumerate(edits)] for side in (0, 1)))


@case(OFFLINE, "diff, {} changed secrets", 200)
def changed_secrets(repo, size):
    for version in "ab":
        if version == "b":
            repo.commit()
        values = {f"key{n}": f"value-{version}{n}" for n in range(size)}
        repo.encrypt("bootstrap/secret.sops.yaml", thing("Secret", "secret", stringData=values))
    return ["diff"]


@case(OFFLINE, "render, {} objects", 300)
def rendered(repo, size):
    repo.save("bootstrap/objects.yaml", *(config_map(f"map{n}", key="1") for n in range(size)))
    return ["render", repo.root.with_name(f"{repo.name}-out")]


@case(OFFLINE, "rehearse, {} objects", 20)
def rehearsed(repo, size):
    rendered(repo, size)
    return ["rehearse"]


@case(LIVE, "drift, {} changed env entries", 200)
def env(repo, size):
    wanted, live = ([{"name": f"V{n}", "value": f"{v}{n}"} for n in range(size)] for v in "ab")
    repo.save("bootstrap/objects.yaml", deployment("app", env=wanted))
    repo.create(deployment("app", env=live))
    return ["drift"]


@case(LIVE, "drift, {} changed objects", 40)
def drifted(repo, size):
    users = [reader(f"user{n}", f"map{n}") for n in range(size // 2)]
    wanted, live = ([config_map(f"map{n}", key=value) for n in range(size // 2)] for value in "ab")
    repo.save("bootstrap/objects.yaml", *wanted, *users)
    repo.create(*live, *users)
    return ["drift"]


@case(LIVE, "drift --apps, {} apps", 20)
def drifted_apps(repo, size):
    apps(repo, size)
    status = {"sync": {"status": "Synced", "revision": repo.commit()}, "health": {"status": "Healthy"}}
    repo.create(_APPLICATIONS, *(repo.application(f"app{n}") | {"status": status} for n in range(size)))
    repo.create(*(config_map(f"map{n}", key="2") for n in range(size)))
    return ["drift", "--apps"]


@case(LIVE, "status, {} workloads", 30)
def workloads(repo, size):
    repo.save("bootstrap/objects.yaml", *(deployment(f"app{n}") for n in range(size)))
    repo.create(*(deployment(f"app{n}") for n in range(0, size, 2)))
    return ["status"]
