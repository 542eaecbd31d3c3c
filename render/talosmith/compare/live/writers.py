"""Who wrote a field of a live object, from its managedFields."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.model.objects import Body
from talosmith.model.paths import FieldPath, find, lookup

_TALOS = re.compile(r"talos|talosctl.*|machined")
_WHOLE_OBJECTS = re.compile(r"kubectl(-client-side-apply|-create|-replace)?|helm|before-first-apply")
# These say "controller", but apply manifests from some other place: what they change is drift.
_DEPLOYERS = re.compile(r"argocd-controller|(helm|kustomize)-controller|kubectl.*")
# Plain `cilium` is its command line, with which people edit cilium-config.
_CONTROLLERS = re.compile(
    r".*(controller|operator|injector|certgen|provisioner|reloader|rotator|webhook).*|cert-manager.*"
    r"|kube-(apiserver|scheduler)|kubelet|cilium-agent|keda|longhorn-manager|manager",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Writer:
    name: str
    time: str
    """Of its latest write to the object, in RFC 3339."""
    scaled: bool
    fields: Any = field(repr=False, compare=False)
    is_creator: bool = False
    """Whether it made the object, and has not written to it since."""

    @property
    def is_talos(self) -> bool:
        return is_talos(self.name)

    @property
    def is_controller(self) -> bool:
        """Going by the name, since the server does not record it. An unknown name counts as a person."""
        return bool(_CONTROLLERS.fullmatch(self.name)) and not _DEPLOYERS.fullmatch(self.name)

    @property
    def applies_whole_objects(self) -> bool:
        """It may have been given git's objects, or any others."""
        return self.is_creator or (bool(_WHOLE_OBJECTS.fullmatch(self.name)) and not self.scaled)

    @property
    def edits_by_hand(self) -> bool:
        return not (self.is_talos or self.is_controller or self.applies_whole_objects)

    def __str__(self) -> str:
        when = re.fullmatch(r"(.{10})T(.{5}):..Z", self.time)
        return f"{self.name} at {when[2]} UTC on {when[1]}" if when else self.name


def is_talos(manager: str) -> bool:
    return bool(_TALOS.fullmatch(manager))


def writers(live: Body) -> list[Writer]:
    """Oldest first."""
    entries = lookup(live, "metadata", "managedFields", default=[])
    found = [
        Writer(
            str(e.get("manager", "")),
            str(e.get("time", "")),
            e.get("subresource") == "scale",
            e.get("fieldsV1"),
        )
        for e in entries
        if e.get("subresource") != "status"
    ]
    # Times are in seconds. Of those who wrote in the same one, the creator wrote the most.
    found.sort(key=lambda each: (each.time, -len(str(each.fields))))
    created = lookup(live, "metadata", "creationTimestamp")
    if found and found[0].time == created and not found[0].name.startswith("kubectl"):
        found[0] = replace(found[0], is_creator=True)
    return found


def owners(live: Body, path: FieldPath) -> list[Writer]:
    """Those who own the field, oldest first."""
    spellings = [path]
    if live["kind"] == "Secret" and path[:1] == ("data",):
        spellings.append(("stringData", *path[1:]))  # server-side apply records what was sent
    depths = [(each, max(_depth(each.fields, live, one) for one in spellings)) for each in writers(live)]
    # Owning an empty `resources: {}` is not owning what someone else later put in it.
    deepest = max((depth for _, depth in depths), default=0)
    return [writer for writer, depth in depths if depth and depth == deepest]


def _depth(fields: Any, value: Any, path: FieldPath) -> int:
    """How many steps of `path` a writer's field set follows; 0 if it does not own the field."""
    for depth, step in enumerate(path):
        if not fields:
            return depth  # a list or mapping that is owned as a whole
        value = find(value, (step,))
        key = f"f:{step}" if isinstance(step, str) else next((k for k in fields if _selects(k, value)), "")
        if key not in fields:
            return 0
        fields = fields[key]
    return len(path)


def _selects(key: str, item: Any) -> bool:
    """`k:` names a list item by some of its fields, and `v:` by its value."""
    if key.startswith("k:") and isinstance(item, dict):
        return all(item.get(name) == value for name, value in json.loads(key[2:]).items())
    return key.startswith("v:") and json.loads(key[2:]) == item
