"""Which tool Argo CD takes for each source of an app."""

from typing import Any

from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.paths import FieldPath, lookup
from talosmith.snapshot.argo import reader
from talosmith.snapshot.argo.apps import AppSpec, UnreadError
from talosmith.snapshot.argo.kustomization import kustomization_in, read_kustomization
from talosmith.snapshot.argo.reader import Reading, Setting
from talosmith.snapshot.argo.tree import HERE, without_login


def read_app(wanted: AppSpec, setting: Setting) -> Reading:
    reading = Reading(wanted, setting)
    for at, source in wanted.sources.items():
        try:
            _read_source(reading, at, source)
        except TalosmithError as error:
            reading.fail(error)
    return reading


def _read_source(reading: Reading, at: FieldPath, source: Any) -> None:
    name, address = reading.wanted.name, lookup(source, "repoURL")
    tree, fix = reading.setting.tree, reader.BY_HAND
    if not address:
        raise UnreadError(f"the app {name} has no source that talosmith knows", fix=fix)
    if lookup(source, "chart") or str(address).startswith("oci://"):
        return reader.read_remote_chart(reading, at, source)
    if lookup(source, "ref") and not lookup(source, "path"):
        return None
    if not tree.is_ours(address):
        raise UnreadError(f"the app {name} comes from another repository, {without_login(address)}", fix=fix)
    folder = tree.inside(tree.local(str(lookup(source, "path", default="."))))
    tree.used.add(folder)
    if not (tree.root / folder).is_dir():
        raise InputError(f"the app {name} names {folder}, which is not a folder", fix="mend its path")
    if lookup(source, "plugin") is not None:
        raise UnreadError(f"the app {name} is rendered by a plugin", fix=fix)
    # `directory` makes Argo CD take the files as they are, whatever else lies there.
    plain = lookup(source, "directory") and (address != HERE or lookup(source, "directory", "include"))
    if not plain and kustomization_in(tree.root, folder):
        return read_kustomization(reading, folder, lookup(source, "kustomize"))
    if not plain and (tree.root / folder / "Chart.yaml").is_file():
        return reader.read_local_chart(reading, at, source, folder)
    return reader.read_plain(reading, folder, lookup(source, "directory"))
