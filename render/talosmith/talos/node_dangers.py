"""The dangers of a roll-out for the nodes, and for the versions of Talos and Kubernetes."""

from collections.abc import Iterator
from dataclasses import replace

from talosmith.model.findings import Finding, Severity, some
from talosmith.model.objects import ObjectId
from talosmith.model.paths import ABSENT
from talosmith.model.pins import KUBERNETES, TALOS
from talosmith.model.schematic import EMPTY_SCHEMATIC
from talosmith.model.versions import spell
from talosmith.talos import effects, versions
from talosmith.talos.changes import ChangeSet
from talosmith.talos.config import Setting
from talosmith.talos.dangers import Danger, loss
from talosmith.talos.nodes import NodeChange, NodeState, node_name


def node_dangers(changes: ChangeSet) -> Iterator[Danger]:
    """What holds for several nodes is said once."""
    yield from _kubernetes(changes)
    alike: dict[Danger, list[str]] = {}
    for change in changes.nodes:
        found = _of_config(change, change.before) if change.before else ()
        for danger in dict.fromkeys((*found, *_of_versions(changes, change))):
            alike.setdefault(danger, []).append(change.node.name)
    for danger in sorted(alike, key=lambda danger: danger.finding.rule != "endpoint-changed"):
        message = danger.finding.message.replace("{nodes}", some(alike[danger], "node"))
        yield replace(danger, finding=replace(danger.finding, message=message))
    for name in (node.name for node in changes.removed_nodes):
        yield _danger(
            "node-removed",
            f"{name}: no longer in cluster.yaml, but it keeps running until it is drained and reset",
        )


def upgrade_obstacle(changes: ChangeSet, change: NodeChange) -> Danger | None:
    """Why no command is given for a node that needs another Talos."""
    old, new, image = change.running, change.after, change.after.config.installer
    if not (old and image and change.needs_upgrade):
        return None
    gap = f"{{nodes}} runs Talos v{old.talos}, and the pin is v{new.talos}"
    if new.talos.series < old.talos.series:
        return _at_pin(
            changes, TALOS, "downgrade", gap, "raise the pin, or use `talosctl rollback`", "warning"
        )
    if new.talos.minor > old.talos.minor + 1:
        return _at_pin(
            changes,
            TALOS,
            "skipped-minor",
            gap,
            "Talos upgrades one minor version at a time: pin the next one",
            "warning",
        )
    if image.talos and image.talos.minor > old.talos.minor + 1:
        message = f"{{nodes}} runs Talos v{old.talos}, and a patch names the installer of v{image.talos}"
        return _danger(
            "skipped-minor", message, "Talos upgrades one minor version at a time: name the next one"
        )
    if changes.cluster.mode != "metal" and image.is_for_metal:
        message = f"{{nodes}}: mode is {changes.cluster.mode}, and the installer image is for bare metal"
        return _danger(
            "wrong-installer",
            message,
            "name your platform's installer image under `installer` in cluster.yaml",
        )
    if image.has_no_extensions and not new.schematic and old.schematic not in (None, EMPTY_SCHEMATIC):
        message = "{nodes} has extensions or a schematic and git names none, so an upgrade would strip them"
        fix = (
            "put the schematic in git; to remove the extensions, pin the empty schematic: `# schematic: "
            f"{EMPTY_SCHEMATIC}`"
        )
        return _danger("wrong-installer", message, fix)
    return None


def _kubernetes(changes: ChangeSet) -> Iterator[Danger]:
    pin = changes.kubernetes
    newest = max(changes.running_kubernetes(), default=pin)
    oldest = min(changes.running_kubernetes(control_plane=True), default=pin)
    if pin < newest:
        message = f"Kubernetes is pinned at v{pin}, below the live v{newest}, and cannot be downgraded"
        yield _at_pin(changes, KUBERNETES, "downgrade", message, f"pin v{newest} or later")
    elif pin.series > (highest := (oldest.major, oldest.minor + 1)):
        message = f"Kubernetes is pinned at v{pin}, more than one minor version above the live v{oldest}"
        fix = f"pin a {spell(highest)} release and apply that first"
        yield _at_pin(changes, KUBERNETES, "skipped-minor", message, fix)


def _of_config(change: NodeChange, old: NodeState) -> Iterator[Danger]:
    if old.config.get(Setting.ENDPOINT) != change.after.config.get(Setting.ENDPOINT):
        message = (
            "the endpoint changes; it is also the issuer of service account tokens, so Pods need new ones"
        )
        fix = "restart the Pods that use the API afterwards, and fetch a new kubeconfig"
        yield _danger("endpoint-changed", message, fix)
    if change.changes_role:
        roles = " to ".join(str(state.config.get(Setting.ROLE)) for state in (old, change.after))
        message = f"{{nodes}}: its role changes from {roles}, which needs a reset and a reinstall"
        fix = "drain and reset it into maintenance mode, then run `talosmith apply --insecure`"
        yield replace(_danger("needs-reinstall", message, fix), refused=True)
    for field in change.fields:
        if effects.is_disk_layout(field.path, added=len(field.path) == 1 and field.before is ABSENT):
            name = ".".join(map(str, field.path[:3] if field.path[0] == "machine" else field.path[:1]))
            message = f"{{nodes}}: {name} changes the disk layout, which takes effect only on reinstall"
            yield _danger("needs-reinstall", message)
    if change.renames:
        # Never with its domain, which may be a secret that was removed from git. A stand-in would mislead.
        path = old.config.path_of(Setting.HOSTNAME)
        name = (
            ""
            if path and old.is_encrypted(path)
            else node_name(str(old.config.get(Setting.HOSTNAME, old.hostname)))
        )
        known = f"it is known as {name} and gets" if name else "it may get"
        message = f"{known} another name; the old Node and the local volumes that are bound to it stay behind"
        id = ObjectId("", "Node", "", change.node.name)
        yield loss("node-renamed", id, id, message)


def _of_versions(changes: ChangeSet, change: NodeChange) -> Iterator[Danger]:
    old, new, pin = change.before or change.after, change.after, changes.kubernetes
    for name, image in new.config.kubernetes_images.items():
        if image.version != pin and (image.version or not new.is_encrypted(image.path)):
            message = f"a patch gives the {name} image of {{nodes}} a version other than the pinned one"
            message += ", and upgrade-k8s would overwrite it"
            fix = "remove the image from the patch, or give it the pin's version"
            yield _at_pin(changes, KUBERNETES, "image-overridden", message, fix)
    talos = changes.talos_on(change)
    if changes.syncs and talos != new.talos and versions.is_too_old_for(talos, pin):
        message = f"{{nodes}} runs Talos v{talos}, which does not support Kubernetes v{pin}"
        yield _at_pin(changes, KUBERNETES, "unsupported-version", message, "upgrade Talos first")
    if obstacle := upgrade_obstacle(changes, change):
        yield obstacle
    elif change.needs_upgrade and new.talos < old.talos:
        message = f"{{nodes}}: Talos is downgraded from v{old.talos} to v{new.talos}"
        yield _at_pin(
            changes, TALOS, "downgrade", message, "unless you mean to go back, raise the pin", "warning"
        )
    elif change.running and old.talos != new.talos and not change.needs_upgrade:
        message = "{nodes}: a patch sets the installer image, so changing the Talos pin upgrades nothing"
        yield _danger("installer-overridden", message)


def _danger(rule: str, message: str, fix: str | None = None) -> Danger:
    return Danger(Finding(rule=rule, severity="warning", message=message, fix=fix))


def _at_pin(
    changes: ChangeSet, name: str, rule: str, message: str, fix: str, severity: Severity = "error"
) -> Danger:
    """An error is refused."""
    pin = changes.pins[name]
    finding = Finding(rule=rule, severity=severity, message=message, file=pin.file, line=pin.line, fix=fix)
    return Danger(finding, refused=severity == "error")
