"""Who wrote a field of a live object, from its managedFields."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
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

    @cached_property
    def owned(self) -> "_FieldSet":
        return _FieldSet(self.fields)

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
        is_foreign = entry.get("apiVersion") != live["apiVersion"] and not _fits(_FieldSet(fields), live)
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
    depths = [(writer, max(_depth(writer.owned, live, one) for one in spellings)) for writer in everyone]
    # Owning an empty mapping is not owning what someone else later put in it.
    if deepest := max((depth for _, depth in depths), default=0):
        return [writer for writer, depth in depths if depth == deepest], deepest
    return [writer for writer in everyone if writer.is_foreign], len(path)


class _FieldSet:
    """One level of `fieldsV1`. `f:` names a field, `k:` a list item by some fields, `v:` one by value."""

    def __init__(self, entries: dict[str, Any]) -> None:
        self.entries = entries
        self._below: dict[str, _FieldSet] = {}

    def below(self, key: str) -> "_FieldSet":
        if key not in self._below:
            self._below[key] = _FieldSet(self.entries[key])
        return self._below[key]

    def keys_for(self, step: str | int, value: Any) -> list[str]:
        """Those that name the `value` at a step, in their order here."""
        if isinstance(step, str):
            return [f"f:{step}"] if f"f:{step}" in self.entries else []
        found: list[tuple[int, str]] = []
        for names, keys in self._items.items() if value is not ABSENT else ():
            if names is None or isinstance(value, dict):
                part = value if names is None else {name: value.get(name) for name in names}
                found += keys.get(json.dumps(part, sort_keys=True), ())
        return [key for _, key in sorted(found)]

    @cached_property
    def _items(self) -> dict[frozenset[str] | None, dict[str, list[tuple[int, str]]]]:
        """Each item's key and its position: by the fields that it names, if any, and by their values."""
        items: dict[frozenset[str] | None, dict[str, list[tuple[int, str]]]] = {}
        for position, key in enumerate(self.entries):
            if key.startswith(("k:", "v:")):
                part = json.loads(key[2:])
                keys = items.setdefault(frozenset(part) if key.startswith("k:") else None, {})
                keys.setdefault(json.dumps(part, sort_keys=True), []).append((position, key))
        return items


def fields_at(fields: Any, value: Any, paths: Sequence[FieldPath]) -> dict[str, Any]:
    """The part of a field set that lies at or below some paths of `value`."""
    steps: dict[str | int, list[FieldPath]] = {}
    for path in paths:
        steps.setdefault(path[0], []).append(path[1:])
    part, owned = {}, _FieldSet(fields)
    for step, below in steps.items():
        child = find(value, (step,))
        for key in owned.keys_for(step, child)[:1]:
            if () in below:
                part[key] = fields[key]
            elif inner := fields_at(fields[key], child, below):
                part[key] = inner
    return part


def _depth(owned: _FieldSet, value: Any, path: FieldPath) -> int:
    """How many steps of `path` a writer's field set follows; 0 if it does not own the field."""
    for depth, step in enumerate(path):
        if not owned.entries:  # a list or mapping that is owned as a whole, or was empty
            return 0 if isinstance(value, dict) and path[depth - 1] in _OFTEN_EMPTY else depth
        value = find(value, (step,))
        if not (keys := owned.keys_for(step, value)):
            return 0
        owned = owned.below(keys[0])
    return len(path)


def _fits(owned: _FieldSet, value: Any) -> bool:
    """Whether `value` has every field of a field set."""
    steps = value.items() if isinstance(value, dict) else enumerate(items_at(value))
    children = {key: child for step, child in reversed([*steps]) for key in owned.keys_for(step, child)}
    return all(
        key in children and _fits(owned.below(key), children[key]) for key in owned.entries if key != "."
    )
