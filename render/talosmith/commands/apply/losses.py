"""What a roll-out removes or replaces for good. Each loss needs its own --allow."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from talosmith.commands.apply.config import Config
from talosmith.commands.apply.served import Served, is_users, objects_in
from talosmith.commands.apply.session import Options, Session
from talosmith.compare import rollout
from talosmith.compare.config import hostname_in
from talosmith.compare.normalise import normalise
from talosmith.model.cluster import Node
from talosmith.model.errors import TalosmithError
from talosmith.model.objects import Body, ObjectId, identify
from talosmith.model.paths import lookup
from talosmith.programs.kubernetes import Api


@dataclass(frozen=True)
class Loss:
    id: ObjectId
    what: str


def renamed(session: Session, node: Node, running: Config, sent: Config) -> list[Loss]:
    (old, old_full), (new, new_full) = _naming(running), _naming(sent)
    if (old, old_full) == (new, new_full):
        return []
    current = old or session.talos(node).hostname()
    if new and _node_name(current, old_full) == _node_name(new, new_full):
        return []
    # Never with its domain, which may be a secret that has left git.
    known = f"it is known as {_node_name(current, False)} and gets" if current else "it may get"
    what = f"{known} another name; the old Node and the local volumes that are bound to it stay behind"
    return [Loss(ObjectId("", "Node", "", node.name), what)]


def to_be_served(served: Served, sent: Config, downloads: Served) -> list[Body]:
    """What a node that serves `served` will serve with the config `sent`."""
    off = _switched_off(sent)
    kept = {
        id: bodies
        for id, bodies in served.items()
        if (id in sent.downloads if is_users(id) else not id.startswith(off))
    }
    return [*objects_in({**kept, **downloads}), *(each.body for each in sent.objects)]


def left_behind(known: Iterable[ObjectId], staying: Iterable[Body]) -> list[ObjectId]:
    """A manifest may leave out the namespace `default`, or give one to a cluster-scoped object."""
    ids = set(map(identify, staying))
    unscoped = {id._replace(namespace="") for id in ids}
    return [
        id
        for id in dict.fromkeys(known)
        if id not in ids and id not in unscoped and id._replace(namespace="") not in ids
    ]


def pruned(ids: Iterable[ObjectId]) -> list[Loss]:
    return [
        Loss(id, f"it is pruned, with {rollout.lost_with(id)}") for id in ids if rollout.is_irreversible(id)
    ]


def replaced_secrets(api: Api, bodies: Iterable[Body], generated: set[ObjectId]) -> list[Loss]:
    what = "its chart makes it anew on each render, so the sync replaces the live keys or passwords"
    losses = []
    for body in (each for each in bodies if identify(each) in generated):
        live = api.read(body)
        if live and not normalise(body).get("data", {}).items() <= normalise(live).get("data", {}).items():
            losses.append(Loss(identify(body), what))
    return losses


def unallowed(losses: Iterable[Loss], options: Options) -> list[Loss]:
    return [each for each in losses if not options.allows(each.id)]


def allow_flags(ids: Iterable[ObjectId]) -> str:
    return " ".join(f"--allow {shlex.quote(str(id))}" for id in dict.fromkeys(ids))


def refusal(ids: list[ObjectId], state: str) -> TalosmithError:
    return TalosmithError(
        f"this cannot be undone for {', '.join(map(str, dict.fromkeys(ids)))}; {state}",
        fix=f"if you mean it, add {allow_flags(ids)}",
    )


def _naming(config: Config) -> tuple[str, bool]:
    """The hostname that a config sets, and whether the Node goes by all of it."""
    tree = config.tree
    holders = (lookup(tree, "machine", "kubelet"), lookup(tree, "KubeNodeConfig"))
    return hostname_in(tree) or "", any(lookup(each, "registerWithFQDN") for each in holders)


def _node_name(hostname: str, full: bool) -> str:
    return (hostname if full else hostname.partition(".")[0]).lower()


def _switched_off(config: Config) -> tuple[str, ...]:
    """How the IDs of those of Talos's own manifests begin that a config does without."""
    tree = config.tree
    no_flannel = lookup(tree, "cluster", "network", "cni", "name", default="flannel") != "flannel"
    off = {
        "05-flannel": no_flannel or ("KubeNetworkConfig" in tree and "KubeFlannelCNIConfig" not in tree),
        "10-kube-proxy": lookup(tree, "cluster", "proxy", "disabled")
        or lookup(tree, "KubeProxyConfig", "enabled") is False,
        "11-core-dns": lookup(tree, "cluster", "coreDNS", "disabled")
        or lookup(tree, "KubeCoreDNSConfig", "enabled") is False,
    }
    return tuple(id for id, is_off in off.items() if is_off)
