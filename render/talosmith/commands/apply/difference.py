"""How a node's config differs from the render. What only the node holds may be an old secret."""

import contextlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from talosmith.commands.apply.config import Config
from talosmith.commands.apply.session import Session
from talosmith.compare.config import secret_fields
from talosmith.compare.describe import Words, describe, describe_object
from talosmith.compare.fields import changes
from talosmith.compare.marks import ALL_SECRET, Fields, Marks, Probed, is_secret
from talosmith.compare.objects import ObjectChange, object_changes
from talosmith.model import machine_config
from talosmith.model.cluster import Node
from talosmith.model.errors import InputError, StandInError
from talosmith.model.findings import Finding, count
from talosmith.model.objects import CRD, ObjectId
from talosmith.model.paths import ABSENT, leaves, lookup, same
from talosmith.programs import process
from talosmith.snapshot.assemble import Assembler
from talosmith.snapshot.probe import probe, probe_config
from talosmith.snapshot.renderer import Rendering
from talosmith.snapshot.variables import external_manifests

_MOST_FIELDS = 12
_FOLD_FROM = 4
# The settings from which Talos makes manifests of its own: kube-proxy, CoreDNS, flannel and so on.
_FEED_MANIFESTS = (
    *(("cluster", key) for key in ("proxy", "coreDNS", "network", "controlPlane", "token")),
    *(("machine", "features", key) for key in ("kubePrism", "kubernetesTalosAPIAccess")),
    *((f"Kube{kind}Config",) for kind in ("Proxy", "CoreDNS", "FlannelCNI", "Network", "Cluster", "Prism")),
)

_Described = list[tuple[ObjectId, list[Words]]]


@dataclass(frozen=True)
class Difference:
    findings: tuple[Finding, ...] = ()
    """Empty if the node has nothing to get."""
    manifests: bool = False
    """Whether what Talos syncs into the cluster differs."""
    objects: frozenset[ObjectId] = frozenset()
    """Those that the findings tell of."""


class Differ:
    def __init__(self, session: Session, rendering: Rendering, assembler: Assembler) -> None:
        self._session = session
        self._rendering = rendering
        self._assembler = assembler
        self._owners = {each.id: one.name for one in rendering.components for each in one.all_objects}
        self._probed: dict[str, Probed] = {}

    def between(self, node: Node, running: Config, sent: Config, rendered: Config) -> Difference:
        """`sent` is `rendered` with its images held back."""
        settings = list(self._settings(node, running, sent, rendered))
        if not node.is_control_plane:
            return Difference(tuple(settings))
        described = self._objects(node, running, sent)
        manifests = [*self._downloads(running, sent), *_folded(described)]
        if None in (*running.inline.values(), *sent.inline.values()):
            manifests.append(_note("an inline manifest is not a list of Kubernetes objects"))
        elif not described and running.inline.keys() != sent.inline.keys():
            manifests.append(_note("an inline manifest is renamed"))
        own = any(not same(lookup(running.tree, *path), lookup(sent.tree, *path)) for path in _FEED_MANIFESTS)
        return Difference(
            (*settings, *manifests), bool(manifests) or own, frozenset(id for id, _ in described)
        )

    def generated_secrets(self) -> set[ObjectId]:
        """The Secrets that a chart fills anew on each render."""
        charts = [each for each in self._rendering.components if each.chart]
        secrets = [each.id for chart in charts for each in chart.objects if is_secret(each.id)]
        self._probe(secrets)
        return {id for id in secrets if any(path[:1] == ("data",) for path in self._marks(id).unstable.paths)}

    def shown(self, id: ObjectId) -> ObjectId:
        """With `*` for a name that may come from a secret."""
        secretive = (one for one in self._rendering.components if one.has_secrets and one.chart)
        self._probe([each.id for one in secretive for each in one.objects if each.id[:3] == id[:3]])
        unknown = {each for probed in self._probed.values() for each in probed.unknown}
        doubtful = id in unknown or (id not in self._owners and id[:3] in {each[:3] for each in unknown})
        return id._replace(name="*") if doubtful else id

    def _settings(self, node: Node, running: Config, sent: Config, rendered: Config) -> Iterator[Finding]:
        if same(running.tree, sent.tree):
            return
        try:
            hidden = probe_config(self._session.renderer, self._assembler, node, rendered.tree)
        except (StandInError, InputError):  # there is no telling where the secrets went
            hidden = Fields(frozenset(path for path, _ in leaves(sent.tree)))
        old = secret_fields(running.tree)
        words = [describe(each, old, hidden, vouched=False) for each in changes(running.tree, sent.tree)]
        for each in dict.fromkeys(words) or [Words("", "the order of a list changed", "")]:
            yield _note(str(each), detail=each.detail)

    def _downloads(self, running: Config, sent: Config) -> Iterator[Finding]:
        # A URL from a patch may hold a token, and so may one that has left git.
        declared = external_manifests(self._session.repository, self._session.renderer.sources)
        names = {each.url: each.name for each in declared}
        old, new = running.downloads.values(), sent.downloads.values()
        for url in (each for each in new if each not in old):
            yield _note(
                f"downloads {names[url]} from {url}" if url in names else "downloads a new URL of a patch"
            )
        if gone := [each for each in old if each not in new]:
            yield _note(f"no longer downloads {count(len(gone), 'URL')}")
        typed = [
            machine_config.of_kind(each.documents, machine_config.EXTERNAL_KIND) for each in (running, sent)
        ]
        if set(old) == set(new) and not same(*typed):
            yield _note("the names or headers of the downloads changed")

    def _objects(self, node: Node, running: Config, sent: Config) -> _Described:
        if running.inline_texts == sent.inline_texts:
            return []
        found = object_changes(running.objects, sent.objects)
        self._probe([each.id for each in found])
        patches_hold_secrets = any(file.is_sops for file in self._session.repository.patches_for(node))
        described = []
        for change in found:
            unprobed = change.id not in self._owners and patches_hold_secrets
            id = self.shown(change.id)
            marks = ALL_SECRET if unprobed or id != change.id else self._marks(change.id)
            if real := self._without_noise(change, marks):
                described.append((id, describe_object(real, marks, marks, vouched=False)))
        return described

    def _without_noise(self, change: ObjectChange, marks: Marks) -> ObjectChange | None:
        """What differs on every render is no reason for a roll-out, unless --allow asks for it."""
        if not change.changes or self._session.options.allows(change.id):
            return change
        real = [
            each
            for each in change.changes
            if not marks.unstable.explains(each.right, missing=each.before is ABSENT)
        ]
        return replace(change, changes=real) if real else None

    def _marks(self, id: ObjectId) -> Marks:
        return self._probed[self._owners[id]].of(id) if id in self._owners else Marks()

    def _probe(self, ids: list[ObjectId]) -> None:
        if names := {self._owners[id] for id in ids if id in self._owners} - self._probed.keys():
            for probed in process.parallel(self._probe_one, names):
                self._probed |= probed

    def _probe_one(self, name: str) -> dict[str, Probed]:
        renderer, rendering = self._session.renderer, self._rendering
        with contextlib.suppress(StandInError, InputError):
            return probe(renderer, rendering, [name])
        # A chart that cannot take stand-ins must not hold up a fix. All its values count as secret.
        own = next(each for each in rendering.before_namespaces if each.name == name)
        blind = replace(rendering, before_namespaces=[replace(own, has_secrets=False)])
        found = probe(renderer, blind, [name])[name]
        marks = {each.id: replace(found.of(each.id), secret=ALL_SECRET.secret) for each in own.all_objects}
        return {name: replace(found, marks=marks)}


def _folded(described: _Described) -> Iterator[Finding]:
    """A label that changes on every object of a chart is one line."""
    times = Counter(each for _, words in described for each in words if each.path.startswith("/metadata/"))
    common = [each for each, number in times.items() if number >= _FOLD_FROM]
    for id, words in described:
        if own := [each for each in words if each not in common]:
            yield _object_note(id, own)
    for each in common:
        yield _note(f"on {times[each]} objects: {each}", detail=each.detail)


def _object_note(id: ObjectId, words: list[Words]) -> Finding:
    if len(words) == 1:
        return _note(str(words[0]), id, words[0].detail)
    lines = []
    for each in words[:_MOST_FIELDS] if id.kind != CRD else ():
        lines += [str(each), *(f"    {line}" for line in (each.detail or "").splitlines())]
    if lines and len(words) > _MOST_FIELDS:
        lines.append(f"and {len(words) - _MOST_FIELDS} more")
    return _note(f"{len(words)} fields differ", id, "\n".join(lines) or None)


def _note(message: str, id: ObjectId | None = None, detail: str | None = None) -> Finding:
    return Finding(rule="changed", severity="note", message=message, object=id, detail=detail)
