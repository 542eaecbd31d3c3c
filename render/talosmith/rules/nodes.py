"""`node-conflict`: two nodes with one name or one static address."""

from collections.abc import Iterator, Sequence

from talosmith.model.findings import Finding, some
from talosmith.model.paths import FieldPath, leaves
from talosmith.snapshot.assemble import NodeConfig
from talosmith.snapshot.patches import Patch
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.addresses import own_addresses
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.nodes import node_name


def node_conflicts(snapshot: Snapshot, configs: Sequence[NodeConfig]) -> Iterator[Finding]:
    holders: dict[tuple[str, str], list[NodeConfig]] = {}
    for made in configs:
        for claim in _claims(made.config):
            holders.setdefault(claim, []).append(made)
    for (what, value), sharing in holders.items():
        if len(sharing) < 2:
            continue
        sources = [_source(snapshot, made, what, value) for made in sharing]
        patches = [patch for patch in sources if patch]
        secrets = {patch.document.secrets.get(_path(patch, value)) for patch in patches}
        encrypted = any(secrets)
        if encrypted and len(secrets) > 1:
            continue  # two stand-ins may be equal where the secrets are not
        shown = "" if encrypted else f", {value}"
        file, line = (
            patches[-1].place(_path(patches[-1], value))
            if patches
            else snapshot.repository.cluster_file.place(("nodes",))
        )
        yield Finding(
            rule="node-conflict",
            severity="error",
            message=f"{some([made.node.name for made in sharing], 'node')} get the same {what}{shown}",
            file=file,
            line=line,
            fix="give each node its own, in talos-node-<name>.yaml or with `{{ node... }}` in talos.yaml.j2",
        )


def _claims(config: MachineConfig) -> list[tuple[str, str]]:
    claims = [("static address", address) for address in own_addresses(config)]
    if hostname := config.get(Setting.HOSTNAME):
        claims.append(("hostname", node_name(str(hostname), bool(config.get(Setting.REGISTER_WITH_FQDN)))))
    return claims


def _source(snapshot: Snapshot, made: NodeConfig, what: str, value: str) -> Patch | None:
    """The last patch that gives the node this."""
    for patch in reversed(snapshot.patches(made.node)):
        if patch.config.get(Setting.HOSTNAME) if what == "hostname" else value in own_addresses(patch.config):
            return patch
    return None


def _path(patch: Patch, value: str) -> FieldPath:
    paths = (path for path, leaf in leaves(patch.document.value) if str(leaf).lower().startswith(value))
    return next(paths, ())
