"""Who wrote a field of a live object, from its managedFields."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.model.objects import Body, wildcard
from talosmith.model.paths import ABSENT, FieldPath, find, items_at, lookup

_TALOS = re.compile(r"talos|talosctl.*|machined")
_WHOLE_OBJECTS = re.compile(r"kubectl(-client-side-apply|-create|-replace)?|helm|before-first-apply")
# These say "controller", but apply manifests from some other place: what they change is drift.
_DEPLOYERS = re.compile(r"argocd-controller|(helm|kustomize)-controller|kubectl.*")
# Plain `cilium` is its command line, with which people edit cilium-config.
_CONTROLLERS = re.compile(
    r".*(controller|operator|injector|certgen|provisioner|reloader|rotator|webhook).*|cert-manager.*"
    r"|kube-(apiserver|scheduler)|kubelet|cilium-agent|keda(-adapter)?|(longhorn-|trust-)?manager"
    r"|.*autoscaler|pod_nanny|csi-.*|pilot-discovery|istiod|kyverno|gatekeeper|external-secrets|crossplane"
    r"|rook|calico-node|argocd-notifications|envoy-gateway|flagger|api-priority-and-fairness-config-.*",
    re.IGNORECASE,
)
# Mappings that are never owned as a whole, and often sent empty: by a chart, or by the server itself.
_OFTEN_EMPTY = ("annotations", "labels", "resources", "securityContext")


@dataclass(frozen=True)
class Writer:
    name: str
    time: str
    """Of its latest write to the object, in RFC 3339."""
    subresource: str
    fields: Any = field(repr=False, compare=False)
    is_controller: bool
    """Going by the name, since the server does not record it. An unknown name counts as a person."""
    is_foreign: bool
    """Whether it wrote through an API version with other fields, so that any of ours may be its."""
    applies_git: bool
    """Whether it is Talos, or for an app's object Argo CD."""
    is_creator: bool = False
    """Whether it made the object, and has not written to it since."""

    @property
    def is_talos(self) -> bool:
        return is_talos(self.name)

    @property
    def applies_whole_objects(self) -> bool:
        """It may have been given git's objects, or any others."""
        return self.is_creator or (bool(_WHOLE_OBJECTS.fullmatch(self.name)) and not self.subresource)

    @property
    def edits_by_hand(self) -> bool:
        return not (self.applies_git or self.is_controller or self.applies_whole_objects)

    def __str__(self) -> str:
        when = re.fullmatch(r"(.{10})T(.{5}):..Z", self.time)
        return f"{self.name} at {when[2]} UTC on {when[1]}" if when else self.name


def is_talos(manager: str) -> bool:
    return bool(_TALOS.fullmatch(manager))


def writers(live: Body, controllers: Sequence[str] = (), applier: str | None = None) -> list[Writer]:
    """Oldest first. `controllers` are the user's patterns for more names of controllers.

    `applier` is a manager that applies git's objects, as Talos does.
    """
    found = []
    for entry in lookup(live, "metadata", "managedFields", default=[]):
        name, fields = str(entry.get("manager", "")), entry.get("fieldsV1") or {}
        subresource = entry.get("subresource", "")
        # A write to the status may also change annotations and labels.
        if subresource == "status" and "f:metadata" not in fields:
            continue
        is_known = bool(_CONTROLLERS.fullmatch(name)) and not _DEPLOYERS.fullmatch(name)
        applies_git = is_talos(name) or name == applier
        is_named = any(wildcard(pattern, name) for pattern in controllers) and not applies_git
        is_foreign = entry.get("apiVersion") != live["apiVersion"] and not _fits(fields, live)
        time = str(entry.get("time", ""))
        found.append(Writer(name, time, subresource, fields, is_known or is_named, is_foreign, applies_git))
    # Times are in seconds. Of those who wrote in the same one, the creator wrote the most.
    found.sort(key=lambda each: (each.time, -len(str(each.fields))))
    created = lookup(live, "metadata", "creationTimestamp")
    if found and found[0].time == created and not found[0].name.startswith("kubectl"):
        found[0] = replace(found[0], is_creator=True)
    return found


def owners(live: Body, everyone: Sequence[Writer], path: FieldPath) -> tuple[list[Writer], int]:
    """Those who own the field, oldest first, and how many steps of `path` lead to what they own."""
    spellings = [path]
    if live["kind"] == "Secret" and path[:1] == ("data",):
        spellings.append(("stringData", *path[1:]))  # server-side apply records what was sent
    depths = [(writer, max(_depth(writer.fields, live, one) for one in spellings)) for writer in everyone]
    # Owning an empty mapping is not owning what someone else later put in it.
    if deepest := max((depth for _, depth in depths), default=0):
        return [writer for writer, depth in depths if depth == deepest], deepest
    return [writer for writer in everyone if writer.is_foreign], len(path)


def fields_at(fields: Any, value: Any, paths: Sequence[FieldPath]) -> dict[str, Any]:
    """The part of a field set that lies at or below some paths of `value`."""
    part = {}
    for step in dict.fromkeys(path[0] for path in paths):
        child, below = find(value, (step,)), [path[1:] for path in paths if path[0] == step]
        if (key := _key(fields, step, child)) not in fields:
            continue
        if () in below:
            part[key] = fields[key]
        elif inner := fields_at(fields[key], child, below):
            part[key] = inner
    return part


def _key(fields: Any, step: str | int, value: Any) -> str:
    return f"f:{step}" if isinstance(step, str) else next((k for k in fields if _selects(k, value)), "")


def _depth(fields: Any, value: Any, path: FieldPath) -> int:
    """How many steps of `path` a writer's field set follows; 0 if it does not own the field."""
    for depth, step in enumerate(path):
        if not fields:  # a list or mapping that is owned as a whole, or was empty
            return 0 if isinstance(value, dict) and path[depth - 1] in _OFTEN_EMPTY else depth
        value = find(value, (step,))
        key = _key(fields, step, value)
        if key not in fields:
            return 0
        fields = fields[key]
    return len(path)


def _fits(fields: Any, value: Any) -> bool:
    """Whether `value` has every field of a field set."""
    for key, inner in fields.items():
        if key.startswith("f:"):
            child = find(value, (key[2:],))
        else:
            child = next((item for item in items_at(value) if _selects(key, item)), ABSENT)
        if key != "." and (child is ABSENT or not _fits(inner, child)):
            return False
    return True


def _selects(key: str, item: Any) -> bool:
    """`k:` names a list item by some of its fields, and `v:` by its value."""
    if key.startswith("k:") and isinstance(item, dict):
        return all(item.get(name) == value for name, value in json.loads(key[2:]).items())
    return key.startswith("v:") and json.loads(key[2:]) == item
