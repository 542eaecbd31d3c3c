"""The commands that roll a change out, in order."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from talosmith.compare import effects, rollout
from talosmith.compare.fold import some
from talosmith.model.cluster import Cluster, Node
from talosmith.model.findings import Finding
from talosmith.model.paths import FieldPath
from talosmith.model.versions import Version, kubernetes_range

_OUT = "out"
_MANIFEST_FIELDS = [(name,) for name in "coreDNS extraManifests inlineManifests network proxy".split()]
_MANIFEST_KINDS = [
    f"Kube{name}Config" for name in "CoreDNS ExternalManifest FlannelCNI InlineManifest Proxy".split()
]
_NEVER_REBOOTS_SINCE = (1, 14)


@dataclass(frozen=True)
class NodeChange:
    node: Node
    is_new: bool = False
    installer: str | None = None
    """The image to upgrade to, if it changed."""
    paths: tuple[FieldPath, ...] = ()
    """The changed fields of its config, but for those that `upgrade-k8s` sees to."""
    old_images: Mapping[FieldPath, str] = field(default_factory=dict)
    """Those fields, as they were."""


def plan(
    cluster: Cluster,
    nodes: Sequence[NodeChange],
    *,
    talos: tuple[Version, Version],
    kubernetes: tuple[Version, Version],
    manifests: bool,
) -> list[Finding]:
    """`nodes` holds every node, control planes first. The pairs are the old and the new version."""
    old, new = kubernetes
    if new.series < old.series or new.major != old.major:
        return [_step(f"There is no safe way from Kubernetes {old} to {new}: `upgrade-k8s` refuses it", [])]
    running = [each for each in nodes if not each.is_new]
    leader = next((each.node for each in running if each.node.is_control_plane), None)
    if leader is None:
        return [_render(), *_join(cluster, nodes), _bootstrap(cluster, nodes[0].node)]

    def sync(to: Version, message: str) -> Finding:
        return _step(f"{message} (no reboot)", [rollout.upgrade_k8s(cluster, leader, to)])

    def hop(to: Version) -> Finding:
        between = ", or a later patch of it, since no minor may be skipped"
        return sync(to, f"Upgrade Kubernetes to {to}{between if to != new else ' and sync the manifests'}")

    hops = [Version(new.major, minor, 0) for minor in range(old.minor + 1, new.minor)] + [new] * (old != new)
    steps, reached = [], old
    supported = kubernetes_range(talos[1].series)
    while hops and supported and reached.series < supported[0]:  # the new Talos cannot run the old Kubernetes
        steps.append(hop(reached := hops.pop(0)))
    steps += _upgrade(cluster, [each for each in running if each.installer])
    # `upgrade-k8s` syncs the manifests that the node holds, so those have to be there before it runs.
    first = [each for each in running if manifests and each.node.is_control_plane]
    rest = [each for each in running if each.paths and each not in first]
    if hops:
        steps += _apply(cluster, first, talos[1], held=(old, reached))
        steps += [*map(hop, hops), *_apply(cluster, rest, talos[1])]
    else:
        steps += _apply(cluster, [*first, *rest], talos[1])
        # Talos makes CoreDNS, kube-proxy and the like from these fields, and only ever creates them.
        if manifests or any(_gives_manifests(path) for each in running for path in each.paths):
            steps.append(sync(new, f"Sync the manifests; Kubernetes stays at {new}"))
    steps += _join(cluster, [each for each in nodes if each.is_new])
    return [_render(), *steps] if first or rest or len(running) < len(nodes) else steps


def _gives_manifests(path: FieldPath) -> bool:
    return path[1:2] in _MANIFEST_FIELDS if path[0] == "cluster" else path[0] in _MANIFEST_KINDS


def _upgrade(cluster: Cluster, nodes: Sequence[NodeChange]) -> Iterator[Finding]:
    if nodes:
        commands = [rollout.upgrade(cluster, each.node, each.installer or "") for each in nodes]
        yield _step(
            f"Upgrade Talos on {_names(nodes)} (reboots{', one at a time' * (len(nodes) > 1)})", commands
        )


def _apply(
    cluster: Cluster, nodes: Sequence[NodeChange], talos: Version, held: tuple[Version, Version] | None = None
) -> Iterator[Finding]:
    def command(each: NodeChange, mode: str | None) -> list[str]:
        return [*rollout.apply_config(cluster, each.node, _file(each.node), mode), *_hold(each, held)]

    keeping = f", keeping Kubernetes at {held[1]}" if held else ""
    rebooting = [each for each in nodes if any(map(effects.needs_reboot, each.paths))]
    calm = [each for each in nodes if each not in rebooting]
    if trying := [each for each in calm if any(map(effects.is_network, each.paths))]:
        message = f"Try the network change on {_names(trying)} (no reboot; undone after a minute)"
        yield _step(
            f"{message}, and go on only if it still answers", [command(each, "try") for each in trying]
        )
    if calm:
        commands = [command(each, "no-reboot") for each in calm]
        yield _step(f"Apply the config to {_names(calm)}{keeping} (no reboot)", commands)
    if rebooting:
        commands = []
        for each in rebooting:
            commands.append(command(each, None))
            commands += [["reboot", *rollout.reach(cluster, each.node)]] * (
                talos.series >= _NEVER_REBOOTS_SINCE
            )
        message = f"Apply the config to {_names(rebooting)}{keeping} (reboots; wait for each to return)"
        if any(effects.is_network(path) for each in rebooting for path in each.paths):
            message += (
                ". `--mode=try` refuses a change that reboots, so roll the network change out by itself"
            )
        yield _step(message, commands)


def _hold(node: NodeChange, held: tuple[Version, Version] | None) -> list[str]:
    """Flags that keep the Kubernetes images as the node runs them."""
    if held is None:
        return []
    images = {path: image.replace(f":v{held[0]}", f":v{held[1]}") for path, image in node.old_images.items()}
    return [word for patch in rollout.image_patches(images) for word in ("--config-patch", json.dumps(patch))]


def _join(cluster: Cluster, nodes: Sequence[NodeChange]) -> Iterator[Finding]:
    if nodes:
        commands = [
            [
                "apply-config",
                "--insecure",
                "--file",
                _file(each.node),
                "--nodes",
                cluster.address_of(each.node),
            ]
            for each in nodes
        ]
        yield _step(
            f"Install {_names(nodes)}, if in maintenance mode (erases the disk and reboots)", commands
        )


def _bootstrap(cluster: Cluster, node: Node) -> Finding:
    return _step("For a new cluster only, start etcd", [["bootstrap", *rollout.reach(cluster, node)]])


def _render() -> Finding:
    return Finding(
        rule="roll-out", severity="note", message="Render, with the key", detail=f"talosmith render {_OUT}"
    )


def _file(node: Node) -> str:
    return f"{_OUT}/{node.name}.yaml"


def _names(nodes: Sequence[NodeChange]) -> str:
    return some([each.node.name for each in nodes], "node")


def _step(message: str, commands: Sequence[Sequence[str]]) -> Finding:
    detail = "\n".join(rollout.command(each) for each in commands)
    return Finding(rule="roll-out", severity="note", message=message, detail=detail or None)
