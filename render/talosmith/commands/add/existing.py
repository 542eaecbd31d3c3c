"""What a repository has already, as far as its files tell without a render."""

import contextlib
import re
from collections.abc import Iterator
from typing import Any

from talosmith.commands.add.draft import Draft
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import BUILT_IN_NAMESPACES
from talosmith.model.paths import leaves, lookup
from talosmith.repo.layout import BOOTSTRAP
from talosmith.snapshot.argo.apps import DEPLOY
from talosmith.snapshot.argo.kustomization import NAMES

_INSTALLING = ("Application", "ApplicationSet", "Deployment", "StatefulSet", "DaemonSet")


def argo_namespace(draft: Draft) -> str:
    releases = draft.repository().releases.values()
    return next((each.options.namespace for each in releases if each.ref.name == "argo-cd"), "argocd")


def has_namespace(draft: Draft, namespace: str) -> bool:
    """A second declaration would give it two owners."""
    charts = (each.options.namespace for each in draft.repository().releases.values())
    return namespace in (*BUILT_IN_NAMESPACES, *charts) or any(
        body["kind"] == "Namespace" and lookup(body, "metadata", "name") == namespace
        for body in _plain_objects(draft)
    )


def charts_in_use(draft: Draft) -> set[str]:
    """By the charts' own names, in both layers."""
    deployed = {
        str(value)
        for body in _plain_objects(draft)
        if body["kind"] == "Application"
        for path, value in leaves(body)
        if path[-1] == "chart"
    }
    return deployed | {each.ref.name for each in draft.repository().releases.values()}


def has_app(draft: Draft, name: str) -> bool:
    """Whether deploy/ installs something of that name. A folder may only configure it, as with an issuer."""
    folder = f"{DEPLOY}/{name}"
    for path in draft.yaml_files(folder):
        if path.endswith("/Chart.yaml"):
            return True
        if path.endswith(NAMES) and re.search(
            r"^[^#\n]*(helmCharts|://|\.\./)", draft.read(path), re.MULTILINE
        ):
            return True
    return any(body["kind"] in _INSTALLING for _, _, body in objects_in(draft, folder))


def objects_in(draft: Draft, folder: str) -> Iterator[tuple[str, int, dict[str, Any]]]:
    """Each with its file, and the number of its document."""
    for path in draft.yaml_files(folder):
        with contextlib.suppress(InputError):  # a chart's template, say; `check` judges these files
            documents = yaml.load_documents(draft.read(path), path)
            yield from (
                (path, i, each.value) for i, each in enumerate(documents) if lookup(each.value, "kind")
            )


def _plain_objects(draft: Draft) -> Iterator[dict[str, Any]]:
    return (body for top in (BOOTSTRAP, DEPLOY) for _, _, body in objects_in(draft, top))
