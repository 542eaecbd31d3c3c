"""Manifests that come from no component: external ones, and those written into a patch."""

import contextlib
from dataclasses import dataclass, field, replace

from talosmith.commands.diff.sides import Sides
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import DownloadError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.snapshot.patch_manifests import patch_manifests
from talosmith.snapshot.renderer import Renderer
from talosmith.snapshot.variables import external_manifests


@dataclass
class Others:
    before: list[KubeObject] = field(default_factory=list)
    after: list[KubeObject] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    unchanged: list[ExternalManifest] = field(default_factory=list)


def other_manifests(sides: Sides) -> Others:
    others, listed = Others(), []
    sealed: list[set[str]] = []
    for side, objects in ((sides.base, others.before), (sides.head, others.after)):
        sealed.append(set())
        try:
            listed.append(_read(side, objects, sealed[-1], _unaffected(sides)) if side else {})
        except TalosmithError as error:
            sides.fail(side, error)
            return Others()
    for name in sorted(sealed[0] ^ sealed[1]):
        verb = "added" if name in sealed[1] else "removed"
        message = f"{name} is {verb}; it is encrypted, so its objects were not compared"
        others.findings.append(Finding(rule="secret-changed", severity="warning", message=message))
    old, new = listed
    for name in new | old:
        if old.get(name) == new.get(name):
            others.unchanged.append(ExternalManifest(name, new[name]))
        else:
            _compare(sides, others, name, old.get(name), new.get(name))
    return others


def still_external(sides: Sides, others: Others) -> list[KubeObject]:
    """The objects of the unchanged external manifests, as far as they can be had."""
    objects = []
    head = sides.head
    with contextlib.suppress(TalosmithError):
        for each in dict.fromkeys([*others.unchanged, *external_manifests(head.repository, head.sources)]):
            with contextlib.suppress(DownloadError):
                objects += head.sources.manifest(each).objects
    return objects


def _unaffected(sides: Sides) -> set[str]:
    """External manifests whose address is not worked out, since that may mean fetching an unchanged chart."""
    if sides.base is None:
        return set()
    base, head = sides.base.repository, sides.head.repository
    old, new = (
        {*((name, each.ref.version) for name, each in side.releases.items())}
        | {(name, pin.version) for name, pin in side.pins.items()}
        for side in (base, head)
    )
    signs = [*(name for name, _ in old ^ new), "cluster", "{%", "~"]
    return {
        name
        for name, template in head.cluster.external_manifests.items()
        if template == base.cluster.external_manifests.get(name) and not any(s in template for s in signs)
    }


def _read(side: Renderer, objects: list[KubeObject], sealed: set[str], skip: set[str]) -> dict[str, str]:
    """A side's addresses by name. The objects in its patches go into `objects`, or if encrypted `sealed`."""
    names = side.repository.cluster.external_manifests.keys() - skip
    urls = {each.name: each.url for each in external_manifests(side.repository, side.sources, names)}
    in_patches = patch_manifests(side)
    objects += in_patches.objects
    sealed.update(in_patches.encrypted)
    return urls | {each.url: each.url for each in in_patches.external}


def _compare(sides: Sides, others: Others, name: str, old: str | None, new: str | None) -> None:
    file = sides.head.repository.cluster_file.path
    what = f"{old} -> {new}" if old and new else f"added {new}" if new else f"removed {old}"
    message = what if name in (old, new) else f"{name}: {what}"  # one in a patch has no name
    note = Finding(rule="external-manifest", severity="note", message=message, file=file)
    others.findings.append(note)
    try:
        before, after = (
            sides.head.sources.manifest(ExternalManifest(name, url)).objects if url else []
            for url in (old, new)
        )
    except DownloadError as error:
        message = f"the objects of {name} were not compared, and may hold dangers: {error.message}"
        others.findings.append(replace(note, severity="warning", message=message, fix=error.fix))
        return
    others.before += (replace(each, file=file) for each in before)
    others.after += (replace(each, file=file) for each in after)
