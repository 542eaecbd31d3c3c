"""Reading an app: which tool Argo CD takes for each source, and what it makes of the results."""

import re
from typing import Any

from talosmith.model.errors import InputError, TalosmithError, location
from talosmith.model.objects import KubeObject
from talosmith.model.paths import FieldPath, lookup
from talosmith.model.scopes import Scopes
from talosmith.model.urls import without_login
from talosmith.snapshot.argo.apps import AppSpec, NoSourceError, UnreadError
from talosmith.snapshot.argo.directory import read_directory
from talosmith.snapshot.argo.helm_source import read_chart
from talosmith.snapshot.argo.kustomization import kustomization_in, read_kustomization
from talosmith.snapshot.argo.options import TOOLS, Source, as_text
from talosmith.snapshot.argo.reader import Reading, Setting, as_unread
from talosmith.snapshot.argo.tree import BY_HAND, HERE

_PINNED = re.compile(r"[0-9a-f]{7,40}|v?\d+\.\d+\.\d+")
_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"
_RENAME = "use lower-case letters, digits and `-`; a template has `.path.basenameNormalized` and `normalize`"


def read_app(wanted: AppSpec, setting: Setting) -> Reading:
    name, namespace = wanted.name, wanted.namespace
    if wanted.application and not re.fullmatch(rf"(?=.{{1,253}}$){_LABEL}(\.{_LABEL})*", name):
        return _refused(trace_app(wanted, setting), f"{name!r} is not a valid name for an Application")
    reading = _read(Reading(wanted, setting))
    reading.objects = _latest(reading)
    if wanted.application and not re.fullmatch(rf"(?=.{{1,63}}$){_LABEL}", namespace):
        scopes = Scopes(reading.objects)
        placed = (scopes.place(made, namespace).id.namespace for made in reading.objects)
        if wanted.creates_namespace or namespace in placed:
            return _refused(reading, f"the app {name} goes to {namespace!r}, not a valid namespace")
    return reading


def _refused(reading: Reading, message: str) -> Reading:
    """It applies nothing, so that what follows from the name is not reported as well."""
    refused = Reading(reading.wanted, reading.setting, paths=reading.paths, charts=reading.charts)
    refused.fail(InputError(message, fix=_RENAME))
    return refused


def trace_app(wanted: AppSpec, setting: Setting) -> Reading:
    """With no program run and nothing downloaded. It has at least the `paths` of `read_app`."""
    return _read(Reading(wanted, setting, paths_only=True))


def _read(reading: Reading) -> Reading:
    for at, written in reading.wanted.sources.items():
        try:
            _read_source(reading, at, written)
        except TalosmithError as error:
            reading.fail(error)
    return reading


def _read_source(reading: Reading, at: FieldPath, written: Any) -> None:
    if not lookup(written, "repoURL"):
        name = reading.wanted.name
        if lookup(reading.wanted.application, "spec", "sourceHydrator"):
            raise UnreadError(f"talosmith does not support the sourceHydrator of the app {name}", fix=BY_HAND)
        raise NoSourceError(f"the app {name} lacks a source with a repoURL", fix="add it under spec.source")
    source, folder = Source.of(reading.wanted, at, written), None
    is_remote = source.get("chart") or str(source.get("repoURL")).startswith("oci://")
    if not is_remote and (source.get("path") or not source.get("ref")):
        folder = _folder(reading, source)
        source = source.overridden(reading, folder)
    unknown = list(source.unknown())
    for name, place in unknown:
        message = f"talosmith does not support the option {name} as it is written"
        reading.fail(UnreadError(message, file=place.file, line=place.line, fix=BY_HAND))
    try:
        if is_remote or folder:
            _render(reading, source, folder)
    except InputError as error:
        if not unknown:
            raise
        raise as_unread(error) from None


def _folder(reading: Reading, source: Source) -> str:
    wanted, tree, address = reading.wanted, reading.setting.tree, source.get("repoURL")
    if not tree.is_ours(address):
        message = f"the app {wanted.name} comes from another repository, {without_login(address)}"
        raise UnreadError(message, fix=BY_HAND)
    tree.used.add(folder := reading.look(tree.local(as_text(source.get("path")))))
    revision = as_text(source.get("targetRevision"))
    is_pinned = _PINNED.fullmatch(revision) and not wanted.sample
    if not (tree.root / folder).is_dir():
        if is_pinned:
            raise UnreadError(f"it names {folder} at {revision}, which this checkout lacks", fix=BY_HAND)
        path = tree.from_top(folder)
        fix = (
            f"write {tree.from_top(path)}: paths are relative to the root of the git repository"
            if tree.has_own(path)
            else None
        )
        raise InputError(
            f"the app {wanted.name} names {path}, which is not a folder", fix=fix or "correct its path"
        )
    if is_pinned:
        message = f"Argo CD reads {folder} at {revision}, but talosmith read it as it is checked out"
        reading.note("unread", message, BY_HAND, wanted.file, wanted.line)
    return folder


def _render(reading: Reading, source: Source, folder: str | None) -> None:
    """`folder` is None for a remote chart."""
    tools = [tool for tool in TOOLS if source.get(tool) is not None]
    # For an app with no Application, `directory` only says how to read a folder that has no tool.
    if source.get("repoURL") == HERE and not source.get("directory", "include") and "directory" in tools:
        tools.remove("directory")
    if len(tools) > 1:
        raise InputError(
            f"Argo CD refuses a source with both `{tools[0]}` and `{tools[1]}`",
            file=source.written[-1].file,
            line=source.written[-1].line,
            fix="keep the one for the tool that renders it",
        )
    tool = tools[0] if tools else _detected(reading, folder)
    flags = reading.setting.plugins.build_flags(source.options)
    if tool == "plugin" and flags is None:
        raise UnreadError(f"the app {reading.wanted.name} is rendered by a plugin", fix=BY_HAND)
    if folder is None and (
        tool != "helm" or not (source.get("chart") or source.get("path") in (None, "", "."))
    ):
        raise UnreadError("talosmith reads a remote archive only as one whole chart", fix=BY_HAND)
    if folder is None or tool == "helm":
        read_chart(reading, source, folder)
    elif tool == "plugin":
        read_kustomization(reading, source, folder, flags, f"the plugin {source.get('plugin', 'name')}")
    elif tool == "kustomize":
        # Another version of kustomize has build options of its own.
        flags = None if source.get("kustomize", "version") else reading.setting.build_options
        read_kustomization(reading, source, folder, flags, "kustomize.buildOptions in argocd-cm")
    else:
        read_directory(reading, source, folder)


def _detected(reading: Reading, folder: str | None) -> str:
    if folder and kustomization_in(reading, folder):
        return "kustomize"
    return "helm" if folder is None or reading.is_file(folder, "Chart.yaml") else "directory"


def _latest(reading: Reading) -> list[KubeObject]:
    """Of two objects with one identity the later wins, which is how one source overrides another."""
    scopes, namespace = Scopes(reading.objects), reading.wanted.namespace
    kept: dict[object, KubeObject] = {}
    for index, later in enumerate(reading.objects):
        is_namespaced = scopes.namespaced(later.id) is not False
        id = later.id._replace(namespace=(later.id.namespace or namespace) if is_namespaced else "")
        is_generated = id.name == f"{lookup(later.body, 'metadata', 'generateName')}generated"
        if not is_generated and (earlier := kept.get(id)):
            place = location(earlier.file, earlier.line)
            is_same_place = place == location(later.file, later.line)
            what = "the app renders it twice" if is_same_place else f"it replaces the one from {place}"
            message = f"{what}, and Argo CD warns of that"
            reading.note(
                "two-owners", message, "remove one, unless this is meant", later.file, later.line, id
            )
        kept[index if is_generated else id] = later
    return list(kept.values())
