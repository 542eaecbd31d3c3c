"""What Argo CD writes on the objects of an app, and which of them it leaves out of a sync."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import CRD, Body, KubeObject, ObjectId
from talosmith.model.paths import FieldPath, items_at, lookup

Settings = Mapping[str, Any]
"""The data of argocd-cm."""

IN_CLUSTER = "https://kubernetes.default.svc"
MANAGER = "argocd-controller"
"""Its field manager."""
TRACKING_ID: FieldPath = ("metadata", "annotations", "argocd.argoproj.io/tracking-id")
INSTALLATION_ID: FieldPath = ("metadata", "annotations", "argocd.argoproj.io/installation-id")

_PER_KIND = "resource.customizations.ignoreDifferences."
_DEFAULT_LABEL = "app.kubernetes.io/instance"
_LABEL_OF_THE_CHART = "argocd.argoproj.io/instance"
# https://github.com/argoproj/argo-cd/blob/master/util/settings/resources_filter.go
_ALWAYS_EXCLUDED = (
    {"apiGroups": ["events.k8s.io", "metrics.k8s.io"]},
    {"apiGroups": [""], "kinds": ["Event"]},
    {"apiGroups": ["coordination.k8s.io"], "kinds": ["Lease"]},
)


@dataclass(frozen=True)
class Tracking:
    """How Argo CD marks the objects that it has taken."""

    by_label: bool = False
    label: str = _DEFAULT_LABEL

    @classmethod
    def of(cls, settings: Settings) -> "Tracking":
        label = str(settings.get("application.instanceLabelKey") or _DEFAULT_LABEL)
        return cls(settings.get("application.resourceTrackingMethod") == "label", label)

    @property
    def mark(self) -> FieldPath:
        return ("metadata", "labels", self.label) if self.by_label else TRACKING_ID

    def app_of(self, live: Body) -> str:
        """The app that an object's mark names, or ""."""
        instance = str(lookup(live, *self.mark, default="")).partition(":")[0]
        return instance.rpartition("_")[2]

    def is_label(self, path: FieldPath, value: Any, application: ObjectId) -> bool:
        """Whichever method is set: the label stays on objects after a change of method."""
        keys = (self.label, _DEFAULT_LABEL, _LABEL_OF_THE_CHART)
        # An Application outside Argo CD's own namespace goes by `namespace_name`.
        names = (application.name, f"{application.namespace}_{application.name}")
        is_key = path[:2] == ("metadata", "labels") and path[-1] in keys
        return is_key and value in [name[:63].rstrip("-_.") for name in names]


def is_hook(object: KubeObject) -> bool:
    helm = object.annotation("helm.sh/hook")
    return bool(object.annotation("argocd.argoproj.io/hook")) or helm not in ("", "crd-install")


def gets_a_mark(object: KubeObject) -> bool:
    """Argo CD marks no CRD, and a hook may be gone once it has run."""
    return object.id.kind != CRD and not is_hook(object)


def is_excluded(settings: Settings, id: ObjectId) -> bool:
    """Whether Argo CD neither applies nor watches its kind."""

    def for_this_cluster(key: str) -> list[Any]:
        filters = items_at(parsed_setting(settings.get(key)))
        return [rule for rule in filters if _fits(IN_CLUSTER, items_at(rule, "clusters"))]

    def covers(rule: Any) -> bool:
        return _fits(id.group, items_at(rule, "apiGroups")) and _fits(id.kind, items_at(rule, "kinds"))

    excluded, included = for_this_cluster("resource.exclusions"), for_this_cluster("resource.inclusions")
    if included and not any(map(covers, included)):
        return True
    return any(map(covers, (*_ALWAYS_EXCLUDED, *excluded)))


def parsed_setting(text: Any) -> Any:
    """None for one that is no YAML, which Argo CD reports in each Application's conditions."""
    return _load(text) if isinstance(text, str) else None


@functools.cache
def _load(text: str) -> Any:
    with contextlib.suppress(InputError):
        return yaml.load(text, "argocd-cm")
    return None


def _fits(text: str, patterns: list[Any]) -> bool:
    return not patterns or any(fnmatchcase(text, str(pattern)) for pattern in patterns)


def ignore_rules(settings: Settings, application: Body | None) -> list[Any]:
    """The entries of `ignoreDifferences` that hold for an app: those of argocd-cm, and its own."""
    return [*_rules_in(settings), *items_at(application, "spec", "ignoreDifferences")]


def rule_applies(rule: Any, id: ObjectId) -> bool:
    group, kind, name, namespace = (
        str(lookup(rule, key, default="")) for key in ("group", "kind", "name", "namespace")
    )
    is_kind = fnmatchcase(id.group, group) and fnmatchcase(id.kind, kind)
    return is_kind and name in ("", id.name) and namespace in ("", id.namespace)


def _rules_in(settings: Settings) -> Iterator[dict[str, Any]]:
    """As an Application spells them. The older `resource.customizations` holds all kinds in one key."""
    older = parsed_setting(settings.get("resource.customizations"))
    texts = {
        key: lookup(older, key, "ignoreDifferences") for key in (older if isinstance(older, dict) else ())
    }
    for key, text in settings.items():
        if key.startswith(_PER_KIND):
            name = key.removeprefix(_PER_KIND)
            texts["*/*" if name == "all" else name.replace("_", "/")] = text
    for key, text in texts.items():
        group, _, kind = str(key).rpartition("/")
        if isinstance(rule := parsed_setting(text), dict):
            yield rule | {"group": group, "kind": kind}
