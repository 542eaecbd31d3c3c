"""The fields in which a live object really differs from git."""

import re
from dataclasses import dataclass, replace

from talosmith.compare.fields import Change, changes
from talosmith.compare.live.writers import Writer, owners, writers
from talosmith.compare.normalise import normalise
from talosmith.compare.without_defaults import without_defaults
from talosmith.model.objects import Body, identify
from talosmith.model.paths import ABSENT, find, lookup, to_pointer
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


@dataclass(frozen=True)
class Difference:
    change: Change
    """From git to live, with each value as its side spells it."""
    writer: Writer | None
    """Who wrote the live value, where the server knows."""

    @property
    def overridden(self) -> bool:
        """Whether a controller has taken over a field that git sets."""
        return bool(self.writer and self.writer.is_controller)


def differences(wanted: Body, live: Body) -> list[Difference]:
    git, server = normalise(wanted), normalise(live)
    sides = [each | {"metadata": each["metadata"] | {"namespace": ""}} for each in (git, server)]
    if is_built_in(identify(wanted)):
        sides = [without_defaults(each) for each in sides]
    found = []
    for change in changes(*sides, to_leaves=True):
        only_live = change.before is ABSENT
        owning = owners(live, change.right)
        if only_live and _added_by_the_cluster(change, owning, git, live):
            continue
        if change.after is ABSENT and _is_null_entry(wanted, change):
            continue
        if not change.reordered:
            before, after = find(git, change.left), find(server, change.right)
            change = replace(change, before=change.before if before is ABSENT else before)
            change = change if after is ABSENT else replace(change, after=after)
        found.append(Difference(change, owning[-1] if owning and change.after is not ABSENT else None))
    return found


def _added_by_the_cluster(change: Change, owning: list[Writer], git: Body, live: Body) -> bool:
    pointer = to_pointer(change.right)
    if _BOOKKEEPING.fullmatch(pointer) or (owning and all(each.is_controller for each in owning)):
        return True
    if not owning and writers(live):
        return True  # the server itself, or an admission webhook
    if live["kind"] == "Service" and _ALLOCATED.fullmatch(pointer):
        asked_for = change.after in ("None", "PreferDualStack") or (owning and "nodePort" in pointer)
        # clusterIPs only ever repeats clusterIP.
        return "clusterIPs" in pointer or not (asked_for or any(each.edits_by_hand for each in owning))
    if live["kind"] == "Job" and change.right[:2] == ("metadata", "labels"):
        # A Job without labels gets its Pod's.
        return (
            "labels" not in git["metadata"]
            and find(live, ("spec", "template", *change.right)) == change.after
        )
    return live["kind"] == "Pod" and _is_pod_admission(change, live)


def _is_pod_admission(change: Change, live: Body) -> bool:
    """What every Pod gets, also in lists that git's writer owns as a whole."""
    if change.right[:2] == ("spec", "tolerations"):
        return bool(lookup(change.after, "tolerationSeconds") == 300)
    if change.right[-3:-1] == ("resources", "requests"):
        return "cpu" in change.right or "memory" in change.right
    return change.right[-1] == "hostPort" and bool(lookup(live, "spec", "hostNetwork"))


def _is_null_entry(wanted: Body, change: Change) -> bool:
    """Client-side apply drops a null entry that other writers store as the empty text."""
    return change.before == "" and find(wanted, change.left) is None
