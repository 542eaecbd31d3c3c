"""What a roll-out of the repository would change in the running config, masked."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from talosmith.commands.adopt import urls
from talosmith.commands.adopt.running import Running, inline_objects
from talosmith.compare.describe import describe
from talosmith.compare.fields import changes
from talosmith.compare.objects import MaskedChange, object_changes
from talosmith.model.cluster import Node
from talosmith.model.components import Component
from talosmith.model.findings import Finding, count
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import without
from talosmith.repo.layout import BUNDLE_FILE
from talosmith.snapshot.assemble import NodeConfig
from talosmith.snapshot.hooks import unwanted_hooks
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.config import MachineConfig

_MOST_NAMED = 30


def differences(snapshot: Snapshot, nodes: Mapping[Running, Node]) -> dict[Running, list[Finding]]:
    """Each error is a difference. The rest is worth knowing."""
    found = {}
    for running, made in zip(nodes, snapshot.configs(list(nodes.values())), strict=True):
        found[running] = [
            *_settings(snapshot, made.node, made.config, running.settings),
            *_manifests(snapshot, made, running),
            *(note for note in made.notes if note.rule != "talosctl"),  # its warnings may quote the config
        ]
    return found


def _manifests(snapshot: Snapshot, made: NodeConfig, running: Running) -> Iterator[Finding]:
    if made.node.is_control_plane:
        yield from _urls(made.config, running)
        yield from _objects(snapshot, made.config, running)
    elif running.manifests or running.config.external_urls:
        message = "the manifests in a worker's config are left out: only control planes apply manifests"
        yield Finding(rule="derived", severity="note", message=message)


def _difference(message: str, **more: Any) -> Finding:
    return Finding(rule="differs", severity="error", message=message, **more)


def _settings(
    snapshot: Snapshot, node: Node, config: MachineConfig, running: MachineConfig
) -> Iterator[Finding]:
    found = changes(running.tree, config.tree)
    if running.other_authority(config):
        yield _difference(
            "this bundle is not the running cluster's: applying a render would lock you out",
            file=BUNDLE_FILE,
            fix="move it away and run this again, which recovers the right one",
        )
    hidden = (running.secret_fields, snapshot.secret_settings(node, config)) if found else ()
    for change in found:
        words = describe(change, *hidden)
        fix = "to keep a running setting, put it in a Talos patch" if change is found[-1] else None
        yield _difference(str(words), detail=words.detail, fix=fix)


def _urls(config: MachineConfig, running: Running) -> Iterator[Finding]:
    before, after = running.config.external_urls, config.external_urls
    for url in before:
        if url not in after:
            place = (
                "externalManifests" if urls.is_public(url) else "cluster.extraManifests in an encrypted patch"
            )
            yield _difference(
                f"the external manifest {urls.shown(url)} would be lost", fix=f"to keep it, add it to {place}"
            )
    for url in after:
        if url not in before:
            yield _difference(f"the external manifest {urls.shown(url)} would be added")


def _objects(snapshot: Snapshot, config: MachineConfig, running: Running) -> Iterator[Finding]:
    ours = [each for objects in inline_objects(config).values() for each in objects or ()]
    # Of two with one identity, Talos creates the first.
    found = object_changes(map(_plain, reversed(running.objects)), map(_plain, ours))
    owners = {each.id: one for one in snapshot.rendering().components for each in one.all_objects}
    snapshot.probe(change.id for change in found if change.changes)
    running_ids = {each.id for each in running.objects}
    for change in found:
        owner = owners.get(change.id)
        file = owner.file if owner else None
        if change.before is None:
            yield _added(change.id, owner, running_ids)
        elif change.after is not None:
            yield from _changed(MaskedChange(change, snapshot.masker, snapshot.masker), file)
    lost = {change.id for change in found if change.after is None}
    texts, theirs = config.inline_texts, running.config.inline_texts
    for name, objects in running.manifests.items():
        if objects is None and theirs[name] not in texts.values():
            yield _difference(
                f"the inline manifest {name!r} would be lost, and it is not a list of Kubernetes objects",
                fix="correct it and put it in bootstrap/, if you need it",
            )
        yield from _lost(name, [each for each in objects or () if each.id in lost], len(objects or ()))


def _changed(each: MaskedChange, file: str | None) -> Iterator[Finding]:
    if random := len(each.change.changes) - len(each.fields):
        yield Finding(
            rule="unstable",
            severity="warning",
            message=f"the chart gives {count(random, 'field')} a new value on each render, "
            "so every roll-out causes a change",
            file=file,
            object=each.id,
            fix="`talosmith check` names them",
        )
    for words in dict.fromkeys(map(each.words, each.fields)):
        yield _difference(str(words), file=file, object=each.id, detail=words.detail)


def _added(id: ObjectId, owner: Component | None, running: set[ObjectId]) -> Finding:
    fix = None
    if id._replace(namespace="default") in running:
        fix = "Talos put the running one in `default`, as it does when a manifest names no namespace"
    elif id.kind == "Namespace":
        fix = "this is harmless if it was made by hand; copy its labels to the chart's namespaceLabels"
    elif owner and owner.chart:
        fix = "if your old script left it out, `drop` it in cluster.yaml"
    return _difference("would be added", file=owner.file if owner else None, object=id, fix=fix)


def _lost(name: str, objects: Sequence[KubeObject], of: int) -> Iterator[Finding]:
    needed = [each for each in objects if not unwanted_hooks(each.body)]
    if hooks := [str(each.id) for each in objects if unwanted_hooks(each.body)]:
        message = f"talosmith leaves out the test and delete hooks of {name!r}: {', '.join(hooks)}"
        yield Finding(rule="dropped-hook", severity="note", message=message)
    if needed:
        what = (
            "the inline manifest"
            if len(needed) == of
            else f"{count(len(needed), 'object')} of the inline manifest"
        )
        names = [str(each.id) for each in needed]
        if len(names) > _MOST_NAMED:
            names[_MOST_NAMED:] = [f"and {len(names) - _MOST_NAMED} more"]
        yield _difference(
            f"no file defines {what} {name!r}, so a roll-out would drop it from the config",
            detail="\n".join(names),
            fix="Talos 1.13 and later delete what is dropped; to keep it, put it in a file in bootstrap/",
        )


def _plain(each: KubeObject) -> KubeObject:
    """`kubectl create namespace --dry-run` writes an empty spec."""
    empty = each.id.kind == "Namespace" and each.body.get("spec") == {}
    return each.changed(without(each.body, ("spec",))) if empty else each
