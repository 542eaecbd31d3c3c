"""What a row of the table is, and how rows become a repository.

One repository holds the `before` of many rows, so one cluster serves them all. A row's objects have names
of their own, which tells whose fault a finding is when several rows change at once.
"""

import functools
import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field

from support import charts
from support.manifests import stream
from support.site import ADDRESSES, NOWHERE
from support.workspace import talos_pins
from talosmith.model import yaml
from talosmith.model.objects import identify

TALOS = {12: "v1.12.6", 13: "v1.13.9"}
KUBERNETES = "v1.33.5"
CHART = """\
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: {{ .Release.Name }}}
    spec:
      selector: {matchLabels: {app: {{ .Values.app | default "app" }}}}
      template:
        metadata:
          labels: {app: {{ .Values.app | default "app" }}}
          {{- if .Values.checksum }}
          annotations: {checksum: {{ sha256sum .Values.level }}}
          {{- end }}
        spec:
          containers:
            - name: main
              image: example.com/app:{{ .Chart.Version }}
              envFrom: [{configMapRef: {name: {{ .Release.Name }}}}]
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Release.Name }}}
    data: {level: {{ .Values.level | default "low" }}}
    {{- if .Values.generate }}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: {{ .Release.Name }}}
    stringData: {key: {{ randAlphaNum 24 | quote }}}
    {{- end }}
"""


def node(name, role=None, **more):
    role = role or ("controlplane" if name.startswith("cp") else "worker")
    return {"name": name, "role": role, "address": ADDRESSES.get(name)} | more


@dataclass(frozen=True, kw_only=True)
class Part:
    """What one row puts into the repository."""

    objects: list = field(default_factory=list)
    """A file of the row's own. Secrets go into an encrypted one."""
    suffix: str = ""
    """Of that file's name."""
    comment: str = ""
    inlined: list = field(default_factory=list)
    """By the control planes' patch."""
    downloaded: list = field(default_factory=list)
    """From a URL in that patch, which changes when they do."""
    external: list = field(default_factory=list)
    """Likewise, from a URL in cluster.yaml."""
    deployed: list = field(default_factory=list)
    """In deploy/, in a folder of the row's name."""
    chart: dict | None = None
    """The `version` of CHART, and values."""
    patches: dict = field(default_factory=dict)
    """By the file's stem; None removes it. KUBERNETES in a text stands for the pin."""
    settings: dict = field(default_factory=dict)
    """Keys of cluster.yaml."""
    talos: dict = field(default_factory=dict)
    """The pin, for a cluster of each minor."""
    kubernetes: str = ""


@dataclass(frozen=True)
class Verdict:
    steps: str = ""
    """Their kinds, in order, each with its nodes or objects."""
    dangers: str = ""
    """Each one's severity, rule and object."""


@dataclass(frozen=True)
class Row:
    name: str
    before: Part
    after: Part
    verdict: Verdict
    on_13: Verdict | None = None
    """Where Talos 1.13 makes it another one."""
    paste: str = "objects"
    """The round in which its plan is pasted."""
    not_pasted: str = ""
    """Why commands cannot carry its plan out."""
    not_rehearsed: str = ""
    """Why a rehearsal cannot judge its objects."""
    live: Callable | None = None
    """A context in which the cluster has moved on from `before`."""
    refined: dict = field(default_factory=dict)
    """By minor, the verdict of `apply` where the cluster tells it something else than git tells `diff`."""

    def expected(self, minor):
        return self.on_13 if minor == 13 and self.on_13 else self.verdict

    def owns(self, finding):
        """Whether a finding is about one of its objects."""
        parts = (self.before, self.after)
        bodies = [b for p in parts for b in (*p.objects, *p.inlined, *p.downloaded, *p.external, *p.deployed)]
        return finding.get("object", {}).get("name") in {self.name, *(identify(body).name for body in bodies)}


def write(repo, table, changed, minor, access=None):
    """The `after` of the `changed` rows, of which the last wins, and the `before` of the others."""
    folder = repo.root / "bootstrap"
    for file in folder.iterdir():
        if file.name != "talos-secrets.sops.yaml":
            file.unlink()
    for made in (repo.out, repo.root / "deploy"):
        shutil.rmtree(made, ignore_errors=True)
    parts = [*((r.name, r.before) for r in table if r not in changed), *((r.name, r.after) for r in changed)]
    talos, kubernetes = TALOS[minor], KUBERNETES
    settings = {"name": "test", "endpoint": NOWHERE, "configVersion": "v1.12"}
    settings |= {"nodes": [node("cp1"), node("w1")], **({"access": access} if access else {})}
    patches = {"talos": {}}
    for _, part in parts:
        talos, kubernetes = part.talos.get(minor, talos), part.kubernetes or kubernetes
        settings = _merged(settings, part.settings)
        patches = _merged(patches, part.patches)
    for name, part in sorted(parts, key=lambda pair: pair[0]):
        _write_files(repo, name, part)
        cluster = {}
        if part.inlined:
            cluster["inlineManifests"] = [{"name": f"in-{name}", "contents": stream(*part.inlined).decode()}]
        if part.downloaded:
            cluster["extraManifests"] = [_publish(repo, part.downloaded)]
        if part.external:
            settings = _merged(settings, {"externalManifests": {name: _publish(repo, part.external)}})
        if part.chart:
            settings = _merged(settings, {"charts": {name: {"namespace": "default"}}})
        if cluster:
            patches = _merged(patches, {"talos-controlplane": {"cluster": cluster}}, append=True)
    repo.write("bootstrap/cluster.yaml", yaml.dump(settings))
    for stem, patch in patches.items():
        if patch is None:
            continue
        text = yaml.dump(patch).replace("KUBERNETES", kubernetes) if patch else ""
        text = talos_pins(talos, kubernetes) + text if stem == "talos" else text
        _save(repo, f"bootstrap/{stem}.yaml", text)


def downloads(table):
    """What the nodes can download, by URL."""
    parts = [part for row in table for part in (row.before, row.after)]
    lists = [bodies for part in parts for bodies in (part.downloaded, part.external) if bodies]
    return {_url(bodies): _text(bodies) for bodies in lists}


def _write_files(repo, name, part):
    for ending, secret in (("", False), ("-keys.sops", True)):
        if bodies := [body for body in part.objects if (body["kind"] == "Secret") == secret]:
            _save(repo, f"bootstrap/{name}{part.suffix}{ending}.yaml", part.comment + _text(bodies))
    if part.deployed:
        _save(repo, f"deploy/{name}/all.yaml", _text(part.deployed))
    if part.chart:
        values = dict(part.chart)
        version = values.pop("version", "1.0.0")
        if not (repo.vendor / f"{name}-{version}.tgz").exists():
            repo.vendor_chart(name, CHART, version=version)
        text = charts.pin(name, version) + part.comment + (yaml.dump(values) if values else "")
        _save(repo, f"bootstrap/{name}-values.yaml", text)


_ciphertexts = {}


def _save(repo, path, text):
    """A text is encrypted once, so that a file that did not change keeps its ciphertext."""
    key = (repo.recipient, path, text)
    if ".sops." in path and key not in _ciphertexts:
        _ciphertexts[key] = repo.encrypt(path, text).read_bytes()
    repo.write(path, _ciphertexts.get(key) or text.encode())


def _text(bodies):
    return _as_yaml(json.dumps(bodies))


@functools.cache
def _as_yaml(text):
    return stream(*json.loads(text)).decode()


def _url(bodies):
    return f"http://127.0.0.1:9/{hashlib.sha256(_text(bodies).encode()).hexdigest()[:8]}.yaml"


def _publish(repo, bodies):
    repo.vendor_manifest(_url(bodies), _text(bodies))
    return _url(bodies)


def _merged(old, new, append=False):
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), item, append) for key, item in new.items()}
    return old + new if append and isinstance(old, list) else new
