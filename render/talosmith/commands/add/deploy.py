"""A chart in deploy/: an Argo CD Application, its Namespace, and a SopsSecret."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from talosmith.commands.add.chart import NewChart
from talosmith.commands.add.draft import Draft
from talosmith.commands.add.existing import argo_namespace, has_namespace, objects_in
from talosmith.commands.add.secrets import SecretFile, create_encrypted, rules_of
from talosmith.compare.mask import MASK
from talosmith.model import yaml
from talosmith.model.errors import TalosmithError
from talosmith.model.objects import BUILT_IN_NAMESPACES
from talosmith.model.paths import items_at, lookup
from talosmith.repo import edits
from talosmith.snapshot.argo.apps import DEPLOY
from talosmith.snapshot.argo.kustomization import NAMES

SECRET_KEYS = ("data", "stringData")

_TEMPLATES = ("spec", "secretTemplates")
_APPLICATION = """\
# The folder's own Application is named {name}, hence the suffix.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {name}-chart
  namespace: {home}
  # Pruning this Application removes what the chart installed.
  finalizers: [resources-finalizer.argocd.argoproj.io/foreground]
spec:
  project: default
  source:
    repoURL: {repository}
    chart: {chart}
    targetRevision: {version}
    helm:
      releaseName: {release}
      valuesObject:{values}
  destination:
    server: https://kubernetes.default.svc
    namespace: {namespace}
  syncPolicy:
    automated:
      prune: true
      selfHeal: true
    retry:
      limit: 10
      backoff:
        duration: 10s
        factor: 2
        maxDuration: 5m
    syncOptions:
      - ServerSideApply=true
"""


def add_app(draft: Draft, chart: NewChart) -> None:
    name, ref, namespace, labels = chart.name, chart.ref, chart.namespace, chart.labels
    fields = {
        "home": argo_namespace(draft),
        "repository": ref.repository.removeprefix("oci://"),  # as Argo CD wants a registry of charts
        "chart": ref.name,
        "version": ref.version.replace("_", "+"),
        "release": name,
        "namespace": namespace,
    }
    text = _APPLICATION.format(
        name=name,
        values="\n" + textwrap.indent(chart.values.rstrip("\n"), " " * 8) if chart.values else " {}",
        **{key: yaml.dump([value])[2:-1] for key, value in fields.items()},
    )
    if not has_namespace(draft, namespace):
        metadata = {"name": namespace, **({"labels": dict(labels)} if labels else {})}
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        add_manifest(draft, name, "namespace.yaml", yaml.dump(body))
    elif labels and namespace not in BUILT_IN_NAMESPACES:
        wanted = ", ".join(f"{key}: {value}" for key, value in labels.items())
        draft.note(
            "warning",
            f"the namespace {namespace} is declared already",
            f"{name} needs these labels on it: {wanted}",
        )
    add_manifest(draft, name, "application.yaml", text)
    for path in _kustomizations(draft, name):
        if lookup(yaml.load(draft.read(path), path), "namespace") not in (None, "", fields["home"]):
            raise TalosmithError(
                "its `namespace` would move the new Application to a namespace that Argo CD does not watch",
                file=path,
                fix="remove that line, or choose another name and give --chart",
            )
    draft.app_charts.append(ref)


def add_manifest(draft: Draft, app: str, file: str, text: str) -> None:
    draft.create(f"{DEPLOY}/{app}/{file}", text)
    _add_resource(draft, app, file)


def _add_resource(draft: Draft, app: str, file: str) -> None:
    for path in _kustomizations(draft, app):
        draft.replace(path, edits.add_item(draft.read(path), path, ("resources",), file))


def _kustomizations(draft: Draft, app: str) -> list[str]:
    return [path for name in NAMES if draft.exists(path := f"{DEPLOY}/{app}/{name}")]


def add_sops_secret(draft: Draft, name: str, templates: Mapping[str, Mapping[str, str]]) -> None:
    """`templates` is each Secret's data, by its name."""
    folder = f"{DEPLOY}/{name}"
    spaces = (lookup(body, "spec", "destination", "namespace") for _, _, body in objects_in(draft, folder))
    namespace = next(filter(None, spaces), None)
    body = {
        "apiVersion": "isindir.github.com/v1alpha3",
        "kind": "SopsSecret",
        "metadata": {"name": name, **({"namespace": namespace} if namespace else {})},
        "spec": {
            "secretTemplates": [{"name": key, "stringData": dict(data)} for key, data in templates.items()]
        },
    }
    create_encrypted(draft, f"{folder}/secrets.sops.yaml", yaml.dump(body), SECRET_KEYS)
    _add_resource(draft, name, "secrets.sops.yaml")


@dataclass
class AppSecret:
    """An app's Secret, which is to get some keys. Making one fails before anybody has typed their values."""

    draft: Draft
    app: str
    keys: Sequence[str]

    def __post_init__(self) -> None:
        if not all(re.fullmatch(r"[A-Za-z0-9._-]+", key) for key in self.keys):
            raise TalosmithError(
                f"in {DEPLOY}/, --secret names a key of the app's Secret",
                fix="use letters, digits, `.`, `_` and `-`",
            )
        held = [
            (path, document, [lookup(each, "name") for each in templates])
            for path, document, body in objects_in(self.draft, f"{DEPLOY}/{self.app}")
            if (templates := items_at(body, *_TEMPLATES))
        ]
        self.name, self._file = self.app, None
        if not held:
            rules_of(self.draft, f"{DEPLOY}/{self.app}/secrets.sops.yaml")
            return
        path, self._document, on_disk = next((each for each in held if self.app in each[2]), held[0])
        self._file = SecretFile(self.draft, path)
        # The operator's own manual has the templates encrypted whole, names and all.
        body = yaml.load_documents(self._file.text, path)[self._document].value
        names = [lookup(each, "name") for each in items_at(body, *_TEMPLATES)]
        self._index = names.index(self.app) if self.app in names else 0
        if self.app not in names:
            self.name = str(names[0]) if names[0] == on_disk[0] else MASK

    def save(self, values: Sequence[str]) -> None:
        data = dict(zip(self.keys, values, strict=True))
        if self._file is None:
            add_sops_secret(self.draft, self.app, {self.name: data})
        else:
            holder = (*_TEMPLATES, self._index, "stringData")
            self._file.save(
                {(*holder, key): value for key, value in data.items()}, self._document, SECRET_KEYS
            )
