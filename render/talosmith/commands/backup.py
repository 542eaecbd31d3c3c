"""`backup`: a verified etcd snapshot."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from talosmith.live.backups import take_snapshot
from talosmith.live.credentials import Authorities
from talosmith.model import progress
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding
from talosmith.programs.talos_etcd import EtcdClient
from talosmith.repo.repository import Repository
from talosmith.snapshot.assemble import read_bundle
from talosmith.snapshot.secrets import Decrypted
from talosmith.writing.private import holds_sources


@progress.task("backing up etcd")
def backup(repository: Repository, path: Path, names: Sequence[str] = ()) -> list[Finding]:
    """From the control planes named, or else from any. Returns warnings."""
    cluster = repository.cluster
    nodes = [node for node in repository.select_nodes(names) if node.is_control_plane]
    if not nodes:
        raise TalosmithError(f"{names[0]} is a worker, and has no etcd", fix="name a control plane")
    if path.is_dir():
        raise TalosmithError(f"{path} is a folder", fix=f"name a file, such as {path / 'etcd.snapshot'}")
    if path.parent.resolve() != repository.root and holds_sources(path.parent, repository):
        raise TalosmithError(
            f"{path.parent} holds source files, and a snapshot holds secrets", fix="put it elsewhere"
        )
    authorities = Authorities.from_bundle(read_bundle(repository, Decrypted()))
    login = partial(authorities.talosconfig, cluster.name, role="etcd:backup")
    return take_snapshot([EtcdClient(cluster, node, login, repository.talos.series) for node in nodes], path)
