"""What is no drift in an app: Argo CD's own marks, and what it was told to leave out."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from typing import Any

from talosmith.compare.fields import Change
from talosmith.compare.live.differences import Difference
from talosmith.compare.live.writers import owners
from talosmith.compare.marks import Fields
from talosmith.live.drift.observe import Observed
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import Body, KubeObject, ObjectId
from talosmith.model.paths import ABSENT, FieldPath, items_at, lookup, parse_pointer

Settings = Mapping[str, Any]
"""The data of argocd-cm."""

_IN_CLUSTER = "https://kubernetes.default.svc"
# https://github.com/argoproj/argo-cd/blob/master/util/settings/resources_filter.go
_ALWAYS_EXCLUDED = (
    {"apiGroups": ["events.k8s.io", "metrics.k8s.io"]},
    {"apiGroups": [""], "kinds": ["Event"]},
    {"apiGroups": ["coordination.k8s.io"], "kinds": ["Lease"]},
)
_MARKS = "/metadata/annotations/argocd.argoproj.io~1"
_BUILT_IN_RULES = (
    {"group": "*", "kind": "*", "jsonPointers": [f"{_MARKS}tracking-id", f"{_MARKS}installation-id"]},
    # How a person asks for a sync or a refresh.
    {"group": "argoproj.io", "kind": "Application", "jsonPointers": ["/operation", f"{_MARKS}refresh"]},
)
_USUAL_LABELS = ("app.kubernetes.io/instance", "argocd.argoproj.io/instance")
_PER_KIND = "resource.customizations.ignoreDifferences."


def is_hook(object: KubeObject) -> bool:
    helm = object.annotation("helm.sh/hook")
    return bool(object.annotation("argocd.argoproj.io/hook")) or helm not in ("", "crd-install")


def is_excluded(settings: Settings, id: ObjectId) -> bool:
    def for_this_cluster(key: str) -> list[Any]:
        filters = items_at(_parsed(settings.get(key)))
        return [rule for rule in filters if _fits(_IN_CLUSTER, items_at(rule, "clusters"))]

    def covers(rule: Any) -> bool:
        return _fits(id.group, items_at(rule, "apiGroups")) and _fits(id.kind, items_at(rule, "kinds"))

    excluded, included = for_this_cluster("resource.exclusions"), for_this_cluster("resource.inclusions")
    return any(map(covers, (*_ALWAYS_EXCLUDED, *excluded))) or bool(
        included and not any(map(covers, included))
    )


class IgnoredFields:
    """Of one app."""

    def __init__(self, settings: Settings, id: ObjectId, application: Body) -> None:
        own = items_at(application, "spec", "ignoreDifferences")
        self._rules = [*_BUILT_IN_RULES, *_rules_in(settings), *own]
        self._labels = {*_USUAL_LABELS, settings.get("application.instanceLabelKey")}
        # An Application outside Argo CD's namespace has its namespace in the label.
        self._instances = [name[:63].rstrip("-_.") for name in (id.name, f"{id.namespace}_{id.name}")]
        self.unevaluated: set[str] = set()
        """The jq expressions that were needed, and could not be evaluated."""

    def heeded(self, observed: Observed) -> list[Difference]:
        """Rules are tried from the cheapest on, so that jq runs only where it can matter."""
        found, live = (
            [d for d in observed.differences if not self._is_tracking_label(d.change)],
            observed.live,
        )
        rules = [rule for rule in self._rules if _applies(rule, observed.wanted.id)]

        def listed(key: str) -> list[str]:
            return [str(entry) for rule in rules for entry in items_at(rule, key)]

        pointers, managers = list(map(parse_pointer, listed("jsonPointers"))), listed("managedFieldsManagers")
        found = _outside(found, pointers, pointers)
        found = [d for d in found if not _is_owned(observed, d.change, managers)]
        for expression in listed("jqPathExpressions") if found else ():
            found = _outside(
                found, self._paths(expression, observed.wanted.body), self._paths(expression, live)
            )
        return found

    def _is_tracking_label(self, change: Change) -> bool:
        """Whichever method is set: the label stays on objects after a change of method."""
        is_label = change.right[:2] == ("metadata", "labels") and change.right[-1] in self._labels
        return is_label and change.after in self._instances

    def _paths(self, expression: str, body: Body | None) -> list[FieldPath]:
        program = _compiled(expression)
        paths: list[list[Any]] = []
        # Argo CD too passes over an expression that fails on an object, as on one that lacks a list.
        with contextlib.suppress(ValueError):
            paths = program.input_value(body).all() if program else []
        if not program or any(isinstance(step, dict) for path in paths for step in path):  # a slice
            self.unevaluated.add(expression)
        return list(map(tuple, paths))


@functools.cache
def _compiled(expression: str) -> Any:
    import jq  # type: ignore[import-not-found]

    with contextlib.suppress(ValueError):
        return jq.compile(f"path({expression}\n)")
    return None


def _outside(found: list[Difference], in_git: list[FieldPath], live: list[FieldPath]) -> list[Difference]:
    """A pointer spells an index as text, so all steps are compared as text."""
    left, right = (Fields(frozenset(map(_as_text, paths))) for paths in (in_git, live))
    return [
        difference
        for difference in found
        if not left.covers(_as_text(difference.change.left))
        and not right.covers(_as_text(difference.change.right))
    ]


def _as_text(path: FieldPath) -> FieldPath:
    return tuple(map(str, path))


def _is_owned(observed: Observed, change: Change, managers: list[str]) -> bool:
    if not managers or not observed.live or change.after is ABSENT:
        return False
    return any(writer.name in managers for writer in owners(observed.live, observed.writers, change.right)[0])


def _applies(rule: Any, id: ObjectId) -> bool:
    group, kind, name, namespace = (
        str(lookup(rule, key, default="")) for key in ("group", "kind", "name", "namespace")
    )
    is_kind = fnmatchcase(id.group, group) and fnmatchcase(id.kind, kind)
    return is_kind and name in ("", id.name) and namespace in ("", id.namespace)


def _rules_in(settings: Settings) -> Iterator[dict[str, Any]]:
    """As an Application spells them. The older `resource.customizations` holds all kinds in one key."""
    older = _parsed(settings.get("resource.customizations"))
    texts = {
        key: lookup(older, key, "ignoreDifferences") for key in (older if isinstance(older, dict) else ())
    }
    for key, text in settings.items():
        if key.startswith(_PER_KIND):
            name = key.removeprefix(_PER_KIND)
            texts["*/*" if name == "all" else name.replace("_", "/")] = text
    for key, text in texts.items():
        group, _, kind = str(key).rpartition("/")
        if isinstance(rule := _parsed(text), dict):
            yield rule | {"group": group, "kind": kind}


def _parsed(text: Any) -> Any:
    """Argo CD reports a setting that is no YAML, in each Application's conditions."""
    return _load(text) if isinstance(text, str) else None


@functools.cache
def _load(text: str) -> Any:
    with contextlib.suppress(InputError):
        return yaml.load(text, "argocd-cm")
    return None


def _fits(text: str, patterns: list[Any]) -> bool:
    return not patterns or any(fnmatchcase(text, str(pattern)) for pattern in patterns)
