"""Who wrote a field of a live object, from its managedFields."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

from talosmith.model.objects import Body
from talosmith.model.paths import FieldPath, find, lookup

_TALOS = re.compile(r"talos|talosctl.*|machined")
_WHOLE_OBJECTS = re.compile(r"kubectl(-client-side-apply|-create|-replace)?|helm|before-first-apply")
# These say "controller", but apply manifests from some other place: what they change is drift.
_DEPLOYERS = re.compile(r"argocd-controller|(helm|kustomize)-controller|kubectl.*")
_CONTROLLERS = re.compile(
    r".*(controller|operator|injector|certgen|provisioner|reloader|rotator|webhook).*|cert-manager.*"
    r"|kube-(apiserver|scheduler)|kubelet|cilium.*|keda|longhorn-manager|manager",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Writer:
    name: str
    time: str
    """Of its latest write to the object, in RFC 3339."""
    scaled: bool
    fields: Any = field(repr=False, compare=False)

    @property
    def is_talos(self) -> bool:
        return bool(_TALOS.fullmatch(self.name))

    @property
    def is_controller(self) -> bool:
        """Going by the name, since the server does not record it. An unknown name counts as a person."""
        return bool(_CONTROLLERS.fullmatch(self.name)) and not _DEPLOYERS.fullmatch(self.name)

    @property
    def applies_whole_objects(self) -> bool:
        return bool(_WHOLE_OBJECTS.fullmatch(self.name)) and not self.scaled

    def __str__(self) -> str:
        when = re.fullmatch(r"(.{10})T(.{5}):..Z", self.time)
        return f"{self.name} at {when[2]} UTC on {when[1]}" if when else self.name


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
    return sorted(found, key=lambda each: each.time)


def owners(live: Body, path: FieldPath) -> list[Writer]:
    """Those who own the field, oldest first."""
    depths = [(writer, _depth(writer.fields, live, path)) for writer in writers(live)]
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
