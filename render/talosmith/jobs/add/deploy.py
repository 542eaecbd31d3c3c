"""A chart in deploy/: an Argo CD Application, its Namespace, and a SopsSecret."""

import contextlib
import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from talosmith.jobs.add.draft import Draft
from talosmith.jobs.add.secrets import SecretFile, create_encrypted, rules_of
from talosmith.model import yaml
from talosmith.model.charts import ChartRef
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.objects import BUILT_IN_NAMESPACES
from talosmith.model.paths import items_at, leaves, lookup
from talosmith.pipeline.deploy.apps import DEPLOY
from talosmith.repo import edits
from talosmith.repo.layout import BOOTSTRAP

SECRET_KEYS = ("data", "stringData")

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


def add_app(
    draft: Draft,
    name: str,
    ref: ChartRef,
    namespace: str,
    *,
    values: str = "",
    labels: Mapping[str, str] | None = None,
) -> None:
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
        values="\n" + textwrap.indent(values.rstrip("\n"), " " * 8) if values else " {}",
        **{key: yaml.dump([value])[2:-1] for key, value in fields.items()},
    )
    if not has_namespace(draft, namespace):
        metadata = {"name": namespace, **({"labels": dict(labels)} if labels else {})}
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        draft.create(f"{DEPLOY}/{name}/namespace.yaml", yaml.dump(body))
    elif labels and namespace not in BUILT_IN_NAMESPACES:
        wanted = ", ".join(f"{key}: {value}" for key, value in labels.items())
        draft.note(
            "warning", f"the namespace {namespace} is declared already", f"{name} is meant for {wanted}"
        )
    draft.create(f"{DEPLOY}/{name}/application.yaml", text)


def argo_namespace(draft: Draft) -> str:
    releases = draft.repository().releases.values()
    return next((each.options.namespace for each in releases if each.ref.name == "argo-cd"), "argocd")


def has_namespace(draft: Draft, namespace: str) -> bool:
    """A second declaration would give it two owners."""
    charts = (each.options.namespace for each in draft.repository().releases.values())
    declared = (body for top in (BOOTSTRAP, DEPLOY) for _, _, body in objects_in(draft, top))
    return namespace in (*BUILT_IN_NAMESPACES, *charts) or any(
        body["kind"] == "Namespace" and lookup(body, "metadata", "name") == namespace for body in declared
    )


def charts_in_use(draft: Draft) -> set[str]:
    """By the charts' own names, in both layers."""
    applications = (body for top in (BOOTSTRAP, DEPLOY) for _, _, body in objects_in(draft, top))
    deployed = {
        str(value)
        for body in applications
        if body["kind"] == "Application"
        for path, value in leaves(body)
        if path[-1] == "chart"
    }
    return deployed | {each.ref.name for each in draft.repository().releases.values()}


def objects_in(draft: Draft, folder: str) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Each with its file, and the number of its document."""
    for path in draft.yaml_files(folder):
        with contextlib.suppress(InputError):  # a chart's template, say; `check` judges these files
            documents = yaml.load_documents(draft.read(path), path)
            yield from (
                (path, i, each.value) for i, each in enumerate(documents) if lookup(each.value, "kind")
            )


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
    for path in (f"{folder}/kustomization.yaml", f"{folder}/kustomization.yml"):
        if draft.exists(path):
            draft.replace(path, edits.add_item(draft.read(path), path, ("resources",), "secrets.sops.yaml"))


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
            (path, document, index, str(lookup(template, "name")))
            for path, document, body in objects_in(self.draft, f"{DEPLOY}/{self.app}")
            for index, template in enumerate(items_at(body, "spec", "secretTemplates"))
        ]
        self.name, self._file = self.app, None
        if held:
            path, self._document, self._index, self.name = next(
                (e for e in held if e[3] == self.app), held[0]
            )
            self._file = SecretFile(self.draft, path)
        else:
            rules_of(self.draft, f"{DEPLOY}/{self.app}/secrets.sops.yaml")

    def save(self, values: Sequence[str]) -> None:
        data = dict(zip(self.keys, values, strict=True))
        if self._file is None:
            add_sops_secret(self.draft, self.app, {self.name: data})
        else:
            holder = ("spec", "secretTemplates", self._index, "stringData")
            self._file.save(
                {(*holder, key): value for key, value in data.items()}, self._document, SECRET_KEYS
            )
