"""Helm hooks. Talos has no notion of a Helm release, so it would run every hook immediately."""

from dataclasses import replace
from typing import Any

from talosmith.model.components import Component
from talosmith.model.findings import Finding
from talosmith.model.paths import lookup

_KEPT_HOOKS = {"pre-install", "post-install", "pre-upgrade", "post-upgrade"}


def unwanted_hooks(body: Any) -> list[str]:
    """An object's hooks, if all are for tests, deletes or rollbacks. Talos would run it at once."""
    hooks = str(lookup(body, "metadata", "annotations", "helm.sh/hook", default=""))
    events = [event.strip().lower() for event in hooks.split(",") if event.strip()]
    return [] if _KEPT_HOOKS.intersection(events) else events


def drop_hooks(component: Component, notes: list[Finding], *, keyless: bool) -> Component:
    unnamed = component.has_secrets and not keyless  # a chart may make a name out of a secret
    kept, dropped = [], []
    for each in component.objects:
        if events := unwanted_hooks(each.body):
            what = each.id.kind if unnamed else f"{each.id.kind}/{each.id.name}"
            dropped.append(f"{what} ({', '.join(events)})")
        else:
            kept.append(each)
    if dropped:
        message = f"dropped hooks that Talos would run at once: {', '.join(dropped)}"
        if unnamed:
            message += "; a keyless render names them"
        notes.append(Finding(rule="dropped-hook", severity="note", message=message, file=component.file))
    return replace(component, objects=tuple(kept))
