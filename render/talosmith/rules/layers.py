"""What Talos and Argo CD need from each other: namespaces, kinds, and one owner for each object."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from talosmith.model.errors import did_you_mean, location
from talosmith.model.findings import Finding, Severity
from talosmith.model.kinds import BUILT_IN, COMMON
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import items_at, lookup
from talosmith.model.scopes import defined_kind, is_built_in
from talosmith.model.workloads import expires
from talosmith.rules.causes import caused_by
from talosmith.rules.context import ARGO_CD, UNREAD, Context
from talosmith.rules.names import NearMisses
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
_BUILT_IN_GROUPS = {group for group, _ in BUILT_IN}
_HASHED = re.compile(r"-(?=[a-f]*\d)[0-9a-f]{7,}(-|$)")
_UNKNOWN_NAMESPACES = f"nothing creates some namespaces{UNREAD}"
_UNKNOWN_KINDS = f"nothing defines some kinds{UNREAD}"


def missing_namespaces(context: Context) -> Iterator[Finding]:
    by_hand = context.argo_cd_by_hand
    hints: dict[str, str | None] = {}
    for about in context.applied:
        name = about.object.id.namespace
        creator = context.namespaces.get(name)
        if not name or creator == "" or (about.app and (creator or name in by_hand)):
            continue
        meant = context.misspelt_namespaces.get(name)
        # Whether something unread likely creates it, and whether that is at all possible.
        likely = possible = not context.first_layer_whole
        if about.app:
            if not meant and context.terraform.may_make_namespace(name, noted=True):
                continue
            likely |= bool(by_hand or context.gaps & {"", name}) or context.terraform.may_make_namespace(name)
            possible |= bool(likely or context.gaps)
        severity: Severity = (
            "note" if likely and not (creator or meant) else "warning" if possible else "error"
        )
        message = f"only {creator} creates" if creator else "nothing creates"
        message += f" the namespace {name}{UNREAD if possible else ''}"
        fix = "add a Namespace to the app, or CreateNamespace=true to its syncOptions"
        if not about.app:
            message += ", and one missing namespace blocks Talos's whole first boot"
            fix = "move the Namespace to bootstrap/" if creator else "add a Namespace to bootstrap/"
        if name not in hints:
            hints[name] = did_you_mean(name, [meant] if meant else context.namespaces)
        if hints[name] and not creator and severity != "note":
            fix += f"; or {hints[name]}"
        finding = context.finding(
            "missing-namespace", severity, about, message, fix, ("metadata", "namespace"), name
        )
        yield caused_by(_UNKNOWN_NAMESPACES if severity == "note" else name, finding)


def unknown_kinds(context: Context) -> Iterator[Finding]:
    crds = {kind: each for each in reversed(context.applied) if (kind := defined_kind(each.object))}
    served = {
        str(lookup(e.body, "spec", "group")) for e in context.of_kind("apiregistration.k8s.io", "APIService")
    }
    operated = operated_groups(each.object for each in context.applied)
    installs = any(e.object.id.kind in _INSTALLERS.get(e.object.id.group, ()) for e in context.applied)
    known = NearMisses(f"{kind}.{group}".rstrip(".") for group, kind in (*BUILT_IN, *crds))
    kinds: dict[str, list[str]] = {}
    for group, name in (*BUILT_IN, *crds):
        kinds.setdefault(group, []).append(name)
    beyond_git = bool(context.gaps or context.argo_cd_by_hand or context.terraform.writes_to_a_cluster)
    for about in context.applied:
        id, version = about.object.id, about.object.body["apiVersion"]
        kind, crd = id.group_kind, crds.get(id.group_kind)
        # Where Argo CD applies anything, its own kinds exist.
        if id.group in served or id.group == "talos.dev" or (about.app and kind in ARGO_CD):
            continue
        sure = context.first_layer_whole and not (about.app and beyond_git)
        severity: Severity = "error" if sure else "warning"
        cause = name = f"{id.kind}.{id.group}".rstrip(".")
        if not crd and _REMOVED.fullmatch(f"{version}/{id.kind}"):
            cause = message = f"Kubernetes no longer serves {id.kind} as {version}"
            severity = "error"
            fix = "use the current version; a chart may need it under `apiVersions` in cluster.yaml"
        elif is_built_in(id) or (crd and (about.app or not crd.app)):
            continue
        elif crd:
            message = f"Talos applies this, but the CRD of {name} comes later, with {crd.owner}"
            fix = "move the object to deploy/, or the CRD to bootstrap/ or externalManifests"
            cause = crd.owner
        elif id.group in operated and (kind in COMMON or id.kind.lower()[:-1] in operated[id.group]):
            continue
        else:
            meant = None if kind in COMMON else known.meant_by(name)
            hint = did_you_mean(id.kind, kinds.get(id.group, ()))
            if meant and not hint:
                hint = f"did you mean {meant!r}?"
            # An operator may register it, and Kubernetes may have kinds that talosmith does not know.
            sure &= id.group not in operated and (
                bool(meant) or not (installs or id.group in _BUILT_IN_GROUPS)
            )
            # No CRD can be in a group without a dot, so nothing unread defines those.
            severity = "error" if sure else "warning" if meant or "." not in id.group else "note"
            message = f"nothing defines the kind {name}{'' if sure else UNREAD}"
            fix = "add its CRD to externalManifests in cluster.yaml, or install the chart that has it"
            if severity == "note":
                cause = _UNKNOWN_KINDS
            elif hint:
                fix = hint
            elif id.group not in kinds:
                cause = id.group
        yield caused_by(cause, context.finding("unknown-kind", severity, about, message, fix, ("kind",)))


def operated_groups(objects: Iterable[KubeObject]) -> dict[str, str]:
    """The groups of operators that may create CRDs, as Cilium's does, each with the rules that name it."""
    groups: dict[str, str] = {}
    for role in (
        each for each in objects if each.id.group_kind == ("rbac.authorization.k8s.io", "ClusterRole")
    ):
        rules = items_at(role.body, "rules")
        if any(_creates_crds(rule) for rule in rules):
            text = str(rules)
            for group in {str(each) for rule in rules for each in items_at(rule, "apiGroups")}:
                groups[group] = groups.get(group, "") + text
    return {group: rules for group, rules in groups.items() if group not in _BUILT_IN_GROUPS}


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
        fix = "keep it in one place"
        if each.app and not first.app:
            fix += "; if it leaves bootstrap/ in this change, `talosmith apply` hands it over to the app"
        finding = context.finding("two-owners", severity, each, message, fix)
        yield caused_by(f"{first.owner} {first.component.name} {each.owner} {each.component.name}", finding)


def inline_jobs(context: Context) -> Iterator[Finding]:
    for each in context.applied:
        is_inline_job = each.object.id.is_job and not (each.app or each.is_downloaded)
        # With a hash in its name, a changed Job is a new one.
        if is_inline_job and not (expires(each.object.body) or _HASHED.search(each.object.id.name)):
            message = "this Job stays after it has finished, so its next change breaks `talosctl upgrade-k8s`"
            fix = "set ttlSecondsAfterFinished, turn the Job off, or `drop` it in cluster.yaml"
            yield context.finding("inline-job", "warning", each, message, fix)
