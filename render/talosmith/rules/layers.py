"""What Talos and Argo CD need from each other: namespaces, kinds, and one owner for each object."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from talosmith.model.errors import did_you_mean, location
from talosmith.model.findings import Finding, Severity
from talosmith.model.kinds import BUILT_IN, COMMON
from talosmith.model.objects import BUILT_IN_NAMESPACES, KubeObject, ObjectId
from talosmith.model.paths import items_at, lookup
from talosmith.model.scopes import GroupKind, defined_kind, is_built_in
from talosmith.model.workloads import expires
from talosmith.rules.context import UNREAD, Context
from talosmith.snapshot.snapshot import Applied

# Objects that make an operator install further CRDs, by group.
_INSTALLERS = {
    "apiextensions.crossplane.io": ("CompositeResourceDefinition",),
    "helm.cattle.io": ("HelmChart",),
    "helm.toolkit.fluxcd.io": ("HelmRelease",),
    "kro.run": ("ResourceGraphDefinition",),
    "kustomize.toolkit.fluxcd.io": ("Kustomization",),
    "operator.cluster.x-k8s.io": ("CoreProvider",),
    "operators.coreos.com": ("Subscription",),
    "pkg.crossplane.io": ("Configuration", "Provider"),
}
_REMOVED = re.compile(
    r"(extensions|apps|batch|policy|autoscaling|flowcontrol\.apiserver\.k8s\.io"
    r"|(apiextensions|apiregistration|discovery|rbac\.authorization|scheduling)\.k8s\.io)/v[12]beta\d/.*"
    r"|.*k8s\.io/v1beta1/(Ingress(Class)?|\w+WebhookConfiguration|CSIDriver|StorageClass)"
)


def missing_namespaces(context: Context) -> Iterator[Finding]:
    makers = {e.object.id.name: e for e in reversed(context.applied) if e.object.id.is_namespace}
    later = {app.namespace: f"the app {app.name}" for app in context.apps if app.creates_namespace}
    later |= {name: each.owner for name, each in makers.items() if each.app}
    first = BUILT_IN_NAMESPACES | {name for name, each in makers.items() if not each.app}
    seen = set()
    for each in context.applied:
        name = each.object.id.namespace
        place = (name, each.app.name if each.app else each.object.file)
        if not name or name in first or (each.app and name in later) or place in seen:
            continue
        seen.add(place)
        sure = context.first_layer_whole and not (each.app and context.gaps & {"", name})
        message = f"only {later[name]} creates" if name in later else "nothing creates"
        message += f" the namespace {name}{'' if sure else UNREAD}"
        fix = "add a Namespace to the app, or CreateNamespace=true to its syncOptions"
        if not each.app:
            message += ", and one missing namespace blocks Talos's whole first boot"
            fix = "move the Namespace to bootstrap/" if name in later else "add a Namespace to bootstrap/"
        if name not in later and (hint := did_you_mean(name, {*first, *later})):
            fix += f"; or {hint}"
        severity: Severity = "error" if sure else "warning"
        yield context.finding(
            "missing-namespace", severity, each, message, fix, ("metadata", "namespace"), name
        )


def unknown_kinds(context: Context) -> Iterator[Finding]:
    crds = {kind: each for each in reversed(context.applied) if (kind := defined_kind(each.object))}
    served = {
        str(lookup(e.body, "spec", "group")) for e in context.of_kind("apiregistration.k8s.io", "APIService")
    }
    operated = operated_groups(each.object for each in context.applied)
    installs = any(e.object.id.kind in _INSTALLERS.get(e.object.id.group, ()) for e in context.applied)
    seen = set()
    for each in context.applied:
        id, version = each.object.id, each.object.body["apiVersion"]
        kind, crd = id.group_kind, crds.get(id.group_kind)
        if (kind, each.object.file) in seen or id.group in (*served, "talos.dev"):
            continue
        seen.add((kind, each.object.file))
        sure = context.first_layer_whole and not (each.app and context.gaps)
        name = f"{id.kind}.{id.group}".rstrip(".")
        if not crd and _REMOVED.fullmatch(f"{version}/{id.kind}"):
            message, sure = f"Kubernetes no longer serves {id.kind} as {version}", True
            fix = "use the current version; a chart may need it under `apiVersions` in cluster.yaml"
        elif is_built_in(id) or (crd and (each.app or not crd.app)):
            continue
        elif crd:
            message = f"Talos applies this, but the CRD of {name} comes later, with {crd.owner}"
            fix = "move the object to deploy/, or the CRD to bootstrap/ or externalManifests"
        elif id.group in operated and (kind in COMMON or id.kind.lower()[:-1] in operated[id.group]):
            continue
        else:
            message = f"nothing defines the kind {name}{'' if sure else UNREAD}"
            hint = did_you_mean(id.kind, _kinds_of(id.group, [*crds]))
            fix = hint or "add its CRD to externalManifests in cluster.yaml, or install the chart that has it"
            # An operator may register it, and Kubernetes may have kinds that talosmith does not know.
            sure &= id.group not in operated and (bool(hint) or not (installs or _kinds_of(id.group, [])))
        yield context.finding("unknown-kind", "error" if sure else "warning", each, message, fix, ("kind",))


def _kinds_of(group: str, defined: list[GroupKind]) -> list[str]:
    return [kind for each, kind in (*BUILT_IN, *defined) if each == group]


def operated_groups(objects: Iterable[KubeObject]) -> dict[str, str]:
    """The groups of operators that may create CRDs, as Cilium's does, each with the rules that name it."""
    groups: dict[str, str] = {}
    for role in (
        each for each in objects if each.id.group_kind == ("rbac.authorization.k8s.io", "ClusterRole")
    ):
        rules = items_at(role.body, "rules")
        if any(_creates_crds(rule) for rule in rules):
            for group in (str(each) for rule in rules for each in items_at(rule, "apiGroups")):
                groups[group] = groups.get(group, "") + str(rules)
    return {group: rules for group, rules in groups.items() if not _kinds_of(group, [])}


def _creates_crds(rule: Any) -> bool:
    return (
        "apiextensions.k8s.io" in items_at(rule, "apiGroups")
        and any(each in ("customresourcedefinitions", "*") for each in items_at(rule, "resources"))
        and any(each in ("create", "*") for each in items_at(rule, "verbs"))
    )


def two_owners(context: Context) -> Iterator[Finding]:
    owners: dict[ObjectId, Applied] = {}
    for each in context.applied:
        first = owners.setdefault(each.object.id, each)
        # The render itself refuses a double among the components.
        if first is each or not (each.app or each.is_downloaded or first.is_downloaded):
            continue
        place = location(first.object.file, first.object.line)
        if first.app is each.app:
            severity: Severity = "warning"
            message = f"{each.owner} applies this twice; the other comes from {place}"
        else:
            severity = "warning" if first.app and first.app.guessed else "error"
            message = (
                f"both {first.owner} (from {place}) and {each.owner} apply this, and each undoes the other"
            )
        yield context.finding("two-owners", severity, each, message, "keep it in one place")


def inline_jobs(context: Context) -> Iterator[Finding]:
    for each in context.applied:
        is_inline_job = each.object.id.is_job and not (each.app or each.is_downloaded)
        if is_inline_job and not expires(each.object.body):
            message = "this Job stays once it has finished, so its next change breaks `talosctl upgrade-k8s`"
            fix = "set ttlSecondsAfterFinished, switch the Job off, or `drop` it in cluster.yaml"
            yield context.finding("inline-job", "warning", each, message, fix)
