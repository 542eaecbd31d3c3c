"""Finding out, by rendering again, which fields are unstable and which come from a secret."""

from collections.abc import Iterable

from talosmith.compare.marks import EVERYTHING, NOTHING, Fields, Marks, Probed
from talosmith.compare.normalise import normalise
from talosmith.model.components import Component
from talosmith.model.errors import InputError, OnError, StandInError
from talosmith.model.objects import ObjectId
from talosmith.model.once import Once
from talosmith.model.paths import same
from talosmith.snapshot.renderer import Renderer, Rendering


class Prober:
    """Probes a component when one of its objects is asked about, by rendering it once or twice more."""

    def __init__(self, renderer: Renderer, on_error: OnError) -> None:
        self._renderer = renderer
        self._on_error = on_error
        self._components: dict[str, tuple[Component, Rendering]] = {}
        self._owners: dict[ObjectId, str] = {}
        self._makers: dict[ObjectId, set[str]] = {}
        """The charts that have objects of a kind in a namespace, by an id with no name."""
        self._with_secrets: set[str] = set()
        self._clear: set[ObjectId] = set()
        self._encrypted: set[ObjectId] = set()
        self._probed: Once[str, Probed] = Once()

    def learn(self, rendering: Rendering) -> None:
        for component in rendering.before_namespaces:
            self._components[component.name] = component, rendering
            self._with_secrets.update([component.name] if component.has_secrets else ())
            for each in component.all_objects:
                self._owners[each.id] = component.name
                if component.chart:
                    self._makers.setdefault(each.id._replace(name=""), set()).add(component.name)
        self._clear |= {each.id for each in rendering.objects if each.id.is_namespace}

    def learn_texts(self, objects: Iterable[tuple[ObjectId, bool]]) -> None:
        """No chart makes a download or a patch's manifest: each object is encrypted whole, or not at all."""
        for id, encrypted in objects:
            (self._encrypted if encrypted else self._clear).add(id)

    def one_of_each_component(self, ids: Iterable[ObjectId]) -> Iterable[ObjectId]:
        return {self._owners[id]: id for id in ids if id in self._owners}.values()

    def __call__(self, id: ObjectId) -> Probed:
        if id in self._encrypted:
            return Probed({id: Marks()})
        if id in self._owners:
            return self._of(self._owners[id])
        if id in self._clear:
            return Probed({id: Marks(secret=NOTHING)})
        # It may be an earlier object of a chart, under a name that was random or came from a secret.
        names = self._makers.get(id._replace(name=""), set()) | self._with_secrets
        return Probed(unknown=frozenset(other for name in names for other in self._of(name).unknown))

    def _of(self, name: str) -> Probed:
        return self._probed.get(name, lambda: self._probe(*self._components[name]))

    def _probe(self, first: Component, rendering: Rendering) -> Probed:
        renderer, later, with_others, rest = self._renderer, [], [], NOTHING
        try:
            if first.chart:
                later.append(renderer.again(first.name, rendering))
            for secrets in renderer.other_secrets if first.has_secrets else ():
                with_others.append(renderer.again(first.name, rendering, secrets))
        except (StandInError, InputError) as error:
            self._on_error(error)
            rest = EVERYTHING  # there is no telling where the secrets went
        unstable, vanished = differences(first, later)
        secret, conditional = differences(first, with_others)
        unknown, marks = vanished | conditional, {}
        for id in (each.id for each in first.all_objects):
            random = unstable.get(id, NOTHING)
            # With the key, an object that another render lacks was not compared, and may hold secrets.
            blind = EVERYTHING if id in unknown and not renderer.secrets.keyless else rest
            marks[id] = Marks(random, (secret.get(id, NOTHING) - random) | blind)
        return Probed(marks, unknown)


def differences(
    first: Component, others: list[Component]
) -> tuple[dict[ObjectId, Fields], frozenset[ObjectId]]:
    fields: dict[ObjectId, Fields] = {}
    unknown: set[ObjectId] = set()
    mine = {each.id: each for each in first.all_objects}
    for other in others:
        theirs = {each.id: each for each in other.all_objects}
        unknown |= mine.keys() ^ theirs.keys()
        for id in mine.keys() & theirs.keys():
            if mine[id].body is not theirs[id].body and not same(mine[id].body, theirs[id].body):
                fields[id] = fields.get(id, Fields()) | Fields.between(
                    normalise(mine[id].body), normalise(theirs[id].body)
                )
    return fields, frozenset(unknown)
