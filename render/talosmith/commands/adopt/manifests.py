"""Adopting a running config's manifest URLs, and the inline manifests that no file defines."""

from collections.abc import Sequence
from typing import Any

from talosmith.commands.adopt import urls
from talosmith.commands.adopt.adoption import Adoption
from talosmith.commands.adopt.charts import Trial, fit_chart
from talosmith.commands.adopt.running import Running, inline_objects
from talosmith.compare.normalise import normalise
from talosmith.model.errors import InputError
from talosmith.model.objects import BUILT_IN_NAMESPACES, KubeObject, ObjectId, to_stream
from talosmith.model.paths import lookup
from talosmith.programs import process
from talosmith.snapshot import template
from talosmith.snapshot.charts import fetch_chart
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.config import EXTERNAL_KIND, INLINE_KIND, MachineConfig
from talosmith.talos.manifests import manifest_names


def describe_components(adoption: Adoption, running: Running, snapshot: Snapshot) -> None:
    """`skip` and `charts` for cluster.yaml."""
    assert adoption.cluster is not None
    repository, objects = snapshot.repository, running.objects
    names = list(repository.releases)
    trials = process.parallel(lambda name: fit_chart(snapshot, name, objects), names)
    given = {each.id for trial in trials for each in trial.objects} | _plain_files(
        adoption, running, snapshot
    )
    namespaces = {
        each.id: each for each in reversed(objects) if each.id.is_namespace and each.id not in given
    }
    entries = {name: _entry(name, trial, namespaces) for name, trial in zip(names, trials, strict=True)}
    adoption.cluster["charts"] = {name: entry for name, entry in entries.items() if entry}


def describe_urls(adoption: Adoption, running: Running, snapshot: Snapshot, base: MachineConfig) -> None:
    """`externalManifests`, and the pins for it."""
    assert adoption.cluster is not None
    repository = snapshot.repository
    taken = {*base.external_urls, *_private_urls(running)}
    entries, pins = urls.external_manifests(
        [url for url in running.config.external_urls if url not in taken],
        {name: pin.version for name, pin in repository.pins.items()},
        {name: fetch_chart(repository, each, snapshot.sources) for name, each in repository.releases.items()},
        may_pin=adoption.may_pin,
    )
    adoption.cluster["externalManifests"] = entries
    adoption.pins |= pins
    if fixed := [name for name, url in entries.items() if "{{" not in url]:
        adoption.note("derived", "note", f"no pin updates these external manifests: {', '.join(fixed)}")


def leftovers(
    adoption: Adoption, running: Running, snapshot: Snapshot, base: MachineConfig, *, keep: bool
) -> list[dict[str, Any]]:
    """Plan a file for the Namespaces that nothing gives. With `keep`, give the rest as a patch."""
    given = {each.id for each in snapshot.rendering().objects}
    snapshot.require("component")
    given |= {each.id for objects in inline_objects(base).values() for each in objects or ()}
    namespaces = {e.id: e for e in reversed(running.objects) if e.id.is_namespace and e.id not in given}
    adoption.namespaces = [_bare(each) for _, each in sorted(namespaces.items())]
    if not keep:
        return []
    taken = manifest_names(snapshot.repository.component_names)
    texts = {}
    for name, text in running.config.inline_texts.items():
        objects = running.manifests[name]
        rest = [each for each in objects or () if not each.id.is_namespace]
        # Where a file gives a part of it, the rest may be what git has removed: that is a difference.
        if name not in taken and (objects is None or (rest and not any(each.id in given for each in rest))):
            texts[name] = text if objects is None else to_stream(rest)
    if texts:
        adoption.note(
            "kept",
            "warning",
            f"no file defines these inline manifests, so the patch keeps them, encrypted: {', '.join(texts)}",
            "move each to a chart or a file of its own: without the age key, no command can see its objects",
        )
    return _as_patch(running, texts)


def _as_patch(running: Running, texts: dict[str, str]) -> list[dict[str, Any]]:
    """In the form that the running config has."""
    private = _private_urls(running)
    inline = running.config.of_kind(INLINE_KIND)
    external = running.config.of_kind(EXTERNAL_KIND)
    typed = [
        *(each | {"manifest": texts.pop(each["name"])} for each in inline if each["name"] in texts),
        *(each for each in external if each["url"] in private),
    ]
    older = {
        "extraManifests": [url for url in private if all(each["url"] != url for each in external)],
        "inlineManifests": [{"name": name, "contents": text} for name, text in texts.items()],
    }
    older = {key: value for key, value in older.items() if value}
    return [{"cluster": older}, *typed] if older else typed


def _private_urls(running: Running) -> list[str]:
    """Those that cluster.yaml, which is in plain text, must not or cannot hold."""
    with_headers = [each.get("url") for each in running.config.of_kind(EXTERNAL_KIND) if each.get("headers")]
    return [url for url in running.config.external_urls if url in with_headers or not urls.is_public(url)]


def _plain_files(adoption: Adoption, running: Running, snapshot: Snapshot) -> set[ObjectId]:
    """The objects of the files that the script inlined. The other files go under `skip`."""
    assert adoption.cluster is not None
    names = {(each.id.kind, each.id.name) for each in running.objects}
    given: set[ObjectId] = set()
    for name, file in snapshot.repository.layout.manifests.items():
        if file.is_sops:
            snapshot.secrets.open(file)  # one that does not decrypt is an error, not a file to skip
        objects: Sequence[KubeObject] = ()
        try:
            objects = template.read_manifests(name, file, snapshot.secrets).objects
            reason = "the running config has none of its objects"
        except InputError:
            reason = "it is not a list of Kubernetes objects"
        if any((each.id.kind, each.id.name) in names for each in objects):
            given |= {each.id for each in objects}
        else:
            adoption.cluster.setdefault("skip", []).append(file.name)
            fix = "if Talos is to apply it, take it out of `skip` in cluster.yaml"
            adoption.note("skipped", "note", f"{reason}, so it is skipped", fix, file.path)
    return given


def _entry(name: str, trial: Trial, namespaces: dict[ObjectId, KubeObject]) -> dict[str, Any]:
    """It takes its Namespace out of `namespaces`, so that only one of the charts that share it labels it."""
    namespace = trial.options.namespace
    found = namespaces.pop(ObjectId("", "Namespace", "", namespace), None)
    metadata = normalise(found.body)["metadata"] if found and namespace not in BUILT_IN_NAMESPACES else {}
    entry = {
        "namespace": namespace if namespace != name else None,
        "namespaceLabels": {key: str(value) for key, value in lookup(metadata, "labels", default={}).items()},
        "namespaceAnnotations": {
            k: str(value) for k, value in lookup(metadata, "annotations", default={}).items()
        },
        "apiVersions": list(trial.options.api_versions),
    }
    return {key: value for key, value in entry.items() if value}


def _bare(namespace: KubeObject) -> dict[str, Any]:
    return {key: value for key, value in normalise(namespace.body).items() if value}
