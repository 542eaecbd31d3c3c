"""The fields in which a live object really differs from git."""

import functools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from talosmith.compare.fields import Change, changes
from talosmith.compare.live.writers import Writer, owners, writers
from talosmith.compare.normalise import normalise
from talosmith.compare.without_defaults import set_or_implied, without_defaults
from talosmith.model.objects import CRD, Body, identify
from talosmith.model.paths import ABSENT, FieldPath, find, lookup, parse_pointer, same, to_pointer
from talosmith.model.scopes import is_built_in

# Live-only fields that are bookkeeping, whoever wrote them.
_BOOKKEEPING = re.compile(
    r"""
    /metadata/annotations/(
        deployment\.kubernetes\.io~1revision | deprecated\.daemonset\.template\.generation
      | config\.k8s\.io~1owning-inventory | meta\.helm\.sh~1.* | kubernetes\.io~1change-cause
      | autoscaling\.alpha\.kubernetes\.io~1(conditions|current-metrics)
    )
    | /metadata/labels/kubernetes\.io~1metadata\.name
    | .*/annotations/kubectl\.kubernetes\.io~1restartedAt
    | .*/(labels|matchLabels)/(batch\.kubernetes\.io~1)?(controller-uid|job-name)
    | (/webhooks/\d+/clientConfig|/spec|/spec/conversion/webhook/clientConfig)/caBundle
    """,
    re.VERBOSE,
)
# The server picks these for a Service that leaves them open.
_ALLOCATED = re.compile(
    r"/spec/((clusterIPs?|ipFamilies|ipFamilyPolicy|healthCheckNodePort)(/\d+)?|ports/\d+/nodePort)"
)
_POD_LABELS = "/spec/template/metadata/labels"
# By kind: a field that the server fills in if it is left out, and the field that it copies.
_COPIED = {
    "Job": {"/metadata/labels": _POD_LABELS},
    "Node": {"/spec/podCIDR": "/spec/podCIDRs/0", "/spec/podCIDRs/0": "/spec/podCIDR"},
    "PersistentVolumeClaim": {
        "/spec/dataSource": "/spec/dataSourceRef",
        "/spec/dataSourceRef": "/spec/dataSource",
    },
    "ReplicationController": {"/metadata/labels": _POD_LABELS, "/spec/selector": _POD_LABELS},
}
_OWN_FINALIZERS = re.compile(r"kubernetes\.io/\w+-protection|networking\.k8s\.io/service-cidr-finalizer")
# Where built-in kinds, and well-known custom ones, keep what `kubectl scale` sets.
_SCALED = re.compile(r"/spec/(.*/)?(replicas|replicaCount|instances|shards|size)")
# Fields of custom resources that say something even when they are empty, false or zero.
_EMPTY_COUNTS = re.compile(
    r".*[sS]elector|automated|clusters|enabled|orphanedResources|plugin|replicas|revisionHistoryLimit|warn"
)
# Argo CD adds and drops all other empty values: https://github.com/argoproj/argo-cd/issues/4501
_ARGO_CD = {("argoproj.io", kind) for kind in ("Application", "ApplicationSet", "AppProject")}


@dataclass(frozen=True)
class Difference:
    change: Change
    """From git to live, with each value as its side spells it."""
    writer: Writer | None
    """Who wrote the live value, or is likely to have dropped an empty one."""
    may_be_admitted: bool = False
    """Whether it was added to something that Talos wrote whole, where a webhook's work counts as Talos's."""

    @property
    def overridden(self) -> bool:
        """Whether a controller has taken over a field that git sets."""
        return bool(self.writer and self.writer.is_controller)


def differences(
    wanted: Body, live: Body, controllers: Sequence[str] = (), applier: str | None = None
) -> list[Difference]:
    """`controllers` and `applier` are as for `writers`."""
    git, server, everyone = normalise(wanted), normalise(live), writers(live, controllers, applier)
    sides = [each | {"metadata": each["metadata"] | {"namespace": ""}} for each in (git, server)]
    id = identify(wanted)
    if built_in := is_built_in(id):
        sides = [without_defaults(each) for each in sides]
    found = []

    @functools.cache  # all the items of a list ask about that list
    def is_as_implied(left: FieldPath, right: FieldPath) -> bool:
        value = find(server, right)
        return value is not ABSENT and same(value, set_or_implied(git, left))

    for change in changes(*sides, to_leaves=True):
        if change.after is ABSENT and _is_null_entry(wanted, change):
            continue
        if not built_in and _is_idle_empty(change, git, server):
            if id.group_kind in _ARGO_CD:
                continue
            if change.after is ABSENT:
                found += _dropped_empty(change, live, everyone)
                continue
        if built_in and _is_moved_default(change, is_as_implied):
            continue
        is_unset = change.before is ABSENT
        if not change.reordered:
            before, after = find(git, change.left), find(server, change.right)
            change = replace(change, before=change.before if before is ABSENT else before)
            change = change if after is ABSENT else replace(change, after=after)
        owning, depth = owners(live, everyone, change.right) if change.after is not ABSENT else ([], 0)
        # A default that git spells out is git's, but an empty value leaves the field open.
        is_added = is_unset and (change.before is ABSENT or not change.before)
        if is_added and _added_by_the_cluster(change, owning, everyone, git, live):
            continue
        in_gits = depth < len(change.right) and find(git, change.left[:depth]) is not ABSENT
        admitted = is_added and in_gits and bool(owning) and all(writer.applies_git for writer in owning)
        found.append(Difference(change, owning[-1] if owning else None, admitted))
    return found


def _is_moved_default(change: Change, is_as_implied: Callable[[FieldPath, FieldPath], bool]) -> bool:
    """Whether live has what git sets or implies, and only seems to differ because its default has moved.

    An image that is edited to `latest` keeps its pull policy, which is then no longer the default.
    """
    if ABSENT not in (change.before, change.after):
        return False
    end = -1 if "-" in (change.left[-1], change.right[-1]) else None  # an item stands for its list
    return is_as_implied(change.left[:end], change.right[:end])


def _is_idle_empty(change: Change, git: Body, live: Body) -> bool:
    """Whether one side lacks a field that is empty in the other, and not known to say something even so."""
    value, other = (change.before, live) if change.after is ABSENT else (change.after, git)
    path = change.right if change.after is ABSENT else change.left
    if ABSENT not in (change.before, change.after) or value or path[0] == "metadata" or path[-1] == "-":
        return False
    lacking = [step for end, step in enumerate(path, 1) if find(other, path[:end]) is ABSENT]
    return not any(_EMPTY_COUNTS.fullmatch(str(step)) for step in lacking)


def _dropped_empty(change: Change, live: Body, everyone: list[Writer]) -> list[Difference]:
    """A program that writes a custom resource back leaves out the empty values that mean nothing to it."""
    owning, depth = owners(live, everyone, change.right)
    if depth == len(change.right) and any(not writer.is_foreign for writer in owning):
        return []  # its writer still owns it, so it went in admission: an edit ends the ownership
    controllers = [writer for writer in everyone if writer.is_controller and not writer.subresource]
    # An empty mapping survives a controller.
    return [Difference(change, controllers[-1] if controllers and change.before != {} else None)]


def _added_by_the_cluster(
    change: Change, owning: list[Writer], everyone: list[Writer], git: Body, live: Body
) -> bool:
    pointer = to_pointer(change.right)
    if _BOOKKEEPING.fullmatch(pointer) or (owning and all(each.is_controller for each in owning)):
        return True
    if change.right[:2] == ("metadata", "finalizers") and _OWN_FINALIZERS.fullmatch(str(change.after)):
        return True
    if not owning and any(not writer.subresource for writer in everyone):
        return not _may_be_unrecorded_edit(change, live)  # the server itself, or an admission webhook
    if live["kind"] == "Service" and _ALLOCATED.fullmatch(pointer):
        asked_for = change.after in ("None", "PreferDualStack") or (owning and "nodePort" in pointer)
        # Only a Service without a selector is dual-stack by default.
        asked_for = asked_for or (change.after == "RequireDualStack" and lookup(live, "spec", "selector"))
        # clusterIPs only ever repeats clusterIP.
        return "clusterIPs" in pointer or not (asked_for or any(each.edits_by_hand for each in owning))
    for field, source in _COPIED.get(live["kind"], {}).items():
        if f"{pointer}/".startswith(f"{field}/") and not lookup(git, *parse_pointer(field)):
            return bool(find(live, parse_pointer(source + pointer.removeprefix(field))) == change.after)
    if live["kind"] == "Node" and change.right[:2] == ("spec", "taints"):
        return bool(lookup(change.after, "key") == "node.kubernetes.io/not-ready")
    return live["kind"] == "Pod" and _is_pod_admission(change, live)


def _may_be_unrecorded_edit(change: Change, live: Body) -> bool:
    """Two edits may leave no owner: scaling, and changing a CRD's metadata through its status.

    The server records a scale only if it is not to zero, and the replicas had an owner before.
    """
    if live["kind"] == CRD:
        return change.right[0] == "metadata"
    # A webhook may well give a custom resource its replicas, but hardly none.
    is_no_default = change.after == 0 or is_built_in(identify(live))
    return is_no_default and bool(_SCALED.fullmatch(to_pointer(change.right)))


def _is_pod_admission(change: Change, live: Body) -> bool:
    """What every Pod gets, also in lists that git's writer owns as a whole."""
    if change.right[:2] == ("spec", "tolerations"):
        is_about_nodes = str(lookup(change.after, "key")).startswith("node.kubernetes.io/")
        return is_about_nodes and lookup(change.after, "tolerationSeconds") == 300
    if change.right[-3:-1] == ("resources", "requests"):
        return bool(change.after == find(live, (*change.right[:-2], "limits", change.right[-1])))
    return change.right[-1] == "hostPort" and bool(lookup(live, "spec", "hostNetwork"))


def _is_null_entry(wanted: Body, change: Change) -> bool:
    """Client-side apply drops a null entry that other writers store as the empty text."""
    return change.before == "" and find(wanted, change.left) is None
