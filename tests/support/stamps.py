"""What a roll-out leaves in a cluster besides git's objects."""

import contextlib

from support.manifests import thing
from talosmith.live.drift.expected import Selection, expect
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.stamps import digests, node_stamp
from talosmith.talos.config import STAMP
from talosmith.talos.stamps import CONFIG_MAP


@contextlib.contextmanager
def stamped(cluster, root, vendor):
    """Loads the repository's stamps, if it has any, and gives the objects that drift compares."""
    repository, marks = Repository.open(root), []
    if repository.cluster.stamp:
        marks.append(CONFIG_MAP | {"data": digests(repository)})
        for node in repository.cluster.nodes:
            metadata = {"name": node.name, "annotations": {STAMP: node_stamp(repository, node)}}
            marks.append(thing("v1", "Node", node.name) | {"metadata": metadata})
    cluster.load(marks)
    try:
        snapshot = Snapshot(repository, Sources(vendor, offline=True))
        yield [applied.object.body for applied in expect(snapshot, Selection()).objects]
    finally:
        for body in marks:
            cluster.kubectl("--namespace=kube-system", "delete", body["kind"], body["metadata"]["name"])
