"""Finding out, by rendering again, which fields are unstable and which come from a secret."""

import time
from collections.abc import Iterable
from typing import Any

from talosmith.compare.config import config_tree, secret_fields
from talosmith.compare.marks import Fields, Marks, Probed
from talosmith.compare.normalise import normalise
from talosmith.model.cluster import Node
from talosmith.model.components import Component
from talosmith.model.objects import ObjectId
from talosmith.model.paths import same
from talosmith.programs import process
from talosmith.snapshot.assemble import Assembler
from talosmith.snapshot.renderer import Renderer, Rendering
from talosmith.snapshot.secrets import Secrets, StandIns


def probe(renderer: Renderer, rendering: Rendering, names: Iterable[str]) -> dict[str, Probed]:
    """For some components of a rendering, by name. It costs up to a second and two renders of each."""
    wanted = set(names)
    components = [each for each in rendering.before_namespaces if each.name in wanted]
    results = process.parallel(lambda each: _probe(renderer, rendering, each), components)
    return {each.name: result for each, result in zip(components, results, strict=True)}


def probe_config(renderer: Renderer, assembler: Assembler, node: Node, tree: dict[str, Any]) -> Fields:
    """The secret fields of a node's `config_tree`."""
    repository = renderer.repository
    fields = secret_fields(tree)
    if any(file.is_sops for file in repository.patches_for(node)):
        for secrets in _other_secrets(renderer):
            fields |= Fields.between(tree, config_tree(assembler.without_manifests(node, secrets)))
    return fields


def _other_secrets(renderer: Renderer) -> list[Secrets]:
    """A real switch equals one of its two stand-ins, so with the key it takes both."""
    variants = (1,) if renderer.secrets.keyless else (0, 1)
    return [StandIns(renderer.repository.cluster.stand_ins, variant) for variant in variants]


def _probe(renderer: Renderer, rendering: Rendering, first: Component) -> Probed:
    others = _other_secrets(renderer) if first.has_secrets else []
    with_others = [renderer.again(first.name, rendering, secrets) for secrets in others]
    later = []
    if first.chart:
        # A chart that stamps the time must get the chance to show it.
        time.sleep(min(1.0, max(0.0, int(rendering.finished) + 1 - time.time())))
        later.append(renderer.again(first.name, rendering, renderer.secrets))
    unstable, vanished = _differences(first, later)
    secret, conditional = _differences(first, with_others)
    marks = {}
    for id in unstable | secret:
        random = unstable.get(id, Fields())
        marks[id] = Marks(random, secret.get(id, Fields()) - random)
    return Probed(marks, vanished | conditional)


def _differences(
    first: Component, others: list[Component]
) -> tuple[dict[ObjectId, Fields], frozenset[ObjectId]]:
    fields: dict[ObjectId, Fields] = {}
    unknown: set[ObjectId] = set()
    mine = {each.id: each for each in first.all_objects}
    for other in others:
        theirs = {each.id: each for each in other.all_objects}
        unknown |= mine.keys() ^ theirs.keys()
        for id in mine.keys() & theirs.keys():
            if not same(mine[id].body, theirs[id].body):
                fields[id] = fields.get(id, Fields()) | Fields.between(
                    normalise(mine[id].body), normalise(theirs[id].body)
                )
    return fields, frozenset(unknown)
