"""What a roll-out of the repository would change in the running config, masked."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from talosmith.commands.adopt import urls
from talosmith.commands.adopt.running import Running, inline_objects, manifest_names
from talosmith.commands.render import manifests_of
from talosmith.compare.config import config_tree, hostname_in, secret_fields
from talosmith.compare.describe import describe, describe_object
from talosmith.compare.fields import changes
from talosmith.compare.marks import ALL_SECRET, Fields, Marks
from talosmith.compare.objects import ObjectChange, object_changes
from talosmith.model import machine_config
from talosmith.model.cluster import Node
from talosmith.model.components import Component
from talosmith.model.findings import Finding, count
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import ABSENT, lookup, without
from talosmith.repo.layout import BUNDLE_FILE
from talosmith.snapshot.assemble import Assembler
from talosmith.snapshot.hooks import unwanted_hooks
from talosmith.snapshot.probe import probe, probe_config
from talosmith.snapshot.renderer import Renderer, Rendering

_MOST_NAMED = 30


def differences(renderer: Renderer, running: Running) -> list[Finding]:
    """Each error is a difference. The rest is worth knowing."""
    rendering, assembler = renderer.render(), Assembler(renderer)
    node = node_of(renderer.repository.cluster.nodes, running)
    config = assembler.config(node, manifests_of(renderer, rendering))
    documents = config.documents
    return [
        *_settings(renderer, assembler, node, documents, running),
        *_urls(documents, running),
        *_objects(renderer, rendering, documents, running),
        *_given_twice(rendering, documents),
        *(note for note in config.notes if note.rule != "talosctl"),  # its warnings may quote the config
    ]


def node_of(nodes: Sequence[Node], running: Running) -> Node:
    """The one whose config this is."""
    planes = [node for node in nodes if node.is_control_plane]
    named = (node for node in planes if node.name == hostname_in(running.tree))
    reached = (node for node in planes if running.address and node.address == running.address)
    return next(named, None) or next(reached, planes[0])


def _difference(message: str, **more: Any) -> Finding:
    return Finding(rule="differs", severity="error", message=message, **more)


def _settings(
    renderer: Renderer,
    assembler: Assembler,
    node: Node,
    documents: machine_config.Documents,
    running: Running,
) -> Iterator[Finding]:
    before, after = running.tree, config_tree(documents)
    found = changes(before, after)
    if lookup(before, "machine", "ca") != lookup(after, "machine", "ca"):
        yield _difference(
            "this bundle is not the running cluster's: applying a render would lock you out",
            file=BUNDLE_FILE,
            fix="move it away and run this again, which recovers the right one",
        )
    hidden = probe_config(renderer, assembler, node, after) if found else Fields()
    for change in found:
        words = describe(change, secret_fields(before), hidden, vouched=False)
        fix = "to keep a running setting, put it in a Talos patch" if change is found[-1] else None
        yield _difference(str(words), detail=words.detail, fix=fix)


def _urls(documents: machine_config.Documents, running: Running) -> Iterator[Finding]:
    before, after = (machine_config.external_urls(each) for each in (running.documents, documents))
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


def _objects(
    renderer: Renderer, rendering: Rendering, documents: machine_config.Documents, running: Running
) -> Iterator[Finding]:
    ours = [each for objects in inline_objects(documents).values() for each in objects or ()]
    # Of two with one identity, Talos creates the first.
    found = object_changes(map(_plain, reversed(running.objects)), map(_plain, ours))
    owners = {each.id: component for component in rendering.components for each in component.all_objects}
    probed = probe(renderer, rendering, {owners[c.id].name for c in found if c.changes and c.id in owners})
    for change in found:
        owner = owners.get(change.id)
        file = owner.file if owner else None
        if change.before is None:
            yield _added(change.id, owner, running)
        elif change.after is not None:
            yield from _changed(change, probed[owner.name].of(change.id) if owner else ALL_SECRET, file)
    lost = {change.id for change in found if change.after is None}
    texts, theirs = (machine_config.inline_texts(each) for each in (documents, running.documents))
    for name, objects in running.manifests.items():
        if objects is None and theirs[name] not in texts.values():
            yield _difference(
                f"the inline manifest {name!r} would be lost, and it is not a list of Kubernetes objects",
                fix="mend it and put it in bootstrap/, if you need it",
            )
        yield from _lost(name, [each for each in objects or () if each.id in lost], len(objects or ()))


def _given_twice(rendering: Rendering, documents: machine_config.Documents) -> Iterator[Finding]:
    """A manifest that the patch keeps is easily forgotten there once a file gives it."""
    owners = {each.id: component for component in rendering.components for each in component.all_objects}
    manifests = inline_objects(documents)
    times = Counter(id for objects in manifests.values() for id in {each.id for each in objects or ()})
    for name, objects in manifests.items():
        twice = [each.id for each in objects or () if each.id in owners and times[each.id] > 1]
        if twice and name not in manifest_names(each.name for each in rendering.components):
            yield Finding(
                rule="kept",
                severity="warning",
                message=f"a patch's inline manifest {name!r} also gives {count(len(twice), 'object')} "
                f"of this file, such as {twice[0]}",
                file=owners[twice[0]].file,
                fix="remove it from the patch",
            )


def _changed(change: ObjectChange, marks: Marks, file: str | None) -> Iterator[Finding]:
    steady = [
        each
        for each in change.changes
        if not marks.unstable.explains(each.right, missing=each.after is ABSENT)
    ]
    if random := len(change.changes) - len(steady):
        yield Finding(
            rule="unstable",
            severity="warning",
            message=f"the chart makes {count(random, 'field')} anew on each render, so roll-outs change it",
            file=file,
            object=change.id,
            fix="`talosmith check` names them",
        )
    rest = ObjectChange(change.id, change.before, change.after, steady)
    for words in describe_object(rest, marks, marks, vouched=False):
        yield _difference(str(words), file=file, object=change.id, detail=words.detail)


def _added(id: ObjectId, owner: Component | None, running: Running) -> Finding:
    fix = None
    if any(each.id == id._replace(namespace="default") for each in running.objects):
        fix = "Talos put the running one in `default`, as it does when a manifest names no namespace"
    elif id.kind == "Namespace":
        fix = "harmless if it was made by hand; copy its labels to the chart's namespaceLabels"
    elif owner and owner.chart:
        fix = "if the script left it out, `drop` it in cluster.yaml"
    return _difference("would be added", file=owner.file if owner else None, object=id, fix=fix)


def _lost(name: str, objects: Sequence[KubeObject], of: int) -> Iterator[Finding]:
    needed = [each for each in objects if not unwanted_hooks(each.body)]
    if hooks := [str(each.id) for each in objects if each not in needed]:
        message = f"talosmith leaves out the test and delete hooks of {name!r}: {', '.join(hooks)}"
        yield Finding(rule="dropped-hook", severity="note", message=message)
    if needed:
        what = (
            "the inline manifest"
            if len(needed) == of
            else f"{count(len(needed), 'object')} of the inline manifest"
        )
        names = [str(each.id) for each in needed]
        names[_MOST_NAMED:] = [f"and {len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
        yield _difference(
            f"no file gives {what} {name!r}, so a roll-out would drop it from the config",
            detail="\n".join(names),
            fix="Talos 1.13 and later delete what is dropped; to keep it, put it in a file in bootstrap/",
        )


def _plain(each: KubeObject) -> KubeObject:
    """`kubectl create namespace --dry-run` writes an empty spec."""
    empty = each.id.kind == "Namespace" and each.body.get("spec") == {}
    return each.changed(without(each.body, ("spec",))) if empty else each
