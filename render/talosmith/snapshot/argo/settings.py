"""Argo CD's own settings. Talos may apply them, or an app at any depth."""

from collections.abc import Iterable, Sequence

from talosmith.model.objects import KubeObject
from talosmith.model.paths import lookup
from talosmith.snapshot.argo.clusters import holds_cluster
from talosmith.snapshot.argo.plugins import claiming_plugins

_NEW_GLOBBING = "applicationsetcontroller.enable.new.git.file.globbing"


def argocd_cm(objects: Iterable[KubeObject]) -> KubeObject | None:
    """The last one, since an app's overwrites the one that Talos began with."""
    found = [each for each in objects if (each.id.kind, each.id.name) == ("ConfigMap", "argocd-cm")]
    return found[-1] if found else None


def build_options(objects: Sequence[KubeObject]) -> str | None:
    """`kustomize.buildOptions`. None if it is not in git, or if a plugin may build in its stead."""
    settings = argocd_cm(objects)
    if not settings or claiming_plugins(objects):
        return None
    return str(lookup(settings.body, "data", "kustomize.buildOptions", default=""))


def sets_new_globbing(each: KubeObject) -> bool:
    return each.id.name == "argocd-cmd-params-cm" and lookup(each.body, "data", _NEW_GLOBBING) == "true"


def steers_generators(each: KubeObject) -> bool:
    """Whether it has a say in which apps there are, and in which of them are this cluster's."""
    return holds_cluster(each) or sets_new_globbing(each)
