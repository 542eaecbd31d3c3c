"""A source of plain files."""

import json

from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import lookup
from talosmith.snapshot.argo.apps import UnreadError
from talosmith.snapshot.argo.options import Source, as_text
from talosmith.snapshot.argo.reader import Reading, manifests_in
from talosmith.snapshot.argo.tree import BY_HAND, HERE, glob_matches

_LEAVE_OUT = "move it out of the app's folder, or add it to `directory.exclude`"


def read_directory(reading: Reading, source: Source, folder: str) -> None:
    tree = reading.setting.tree
    include, exclude = (as_text(source.get("directory", key)) for key in ("include", "exclude"))
    files = (path for path, is_folder in tree.walk(folder, hidden=True) if not is_folder)
    for path in sorted(files, key=lambda path: path.split("/")):
        name = path.removeprefix(f"{folder}/")
        if exclude and glob_matches(exclude, name):
            tree.used.add(path)
        elif (
            name.endswith((".yaml", ".yml", ".json", ".jsonnet"))
            and ("/" not in name or source.get("directory", "recurse"))
            and (not include or glob_matches(include, name))
        ):
            try:
                if reading.is_file(path):  # Argo CD passes over a link that leads nowhere
                    tree.used.add(path)
                    reading.objects += [] if reading.paths_only else _objects(reading, source, path)
            except TalosmithError as error:
                reading.fail(error)


def _objects(reading: Reading, source: Source, path: str) -> list[KubeObject]:
    text = reading.text(path)[1]
    if "+argocd:skip-file-rendering" in text:
        return []
    if path.endswith(".jsonnet"):
        raise UnreadError("talosmith does not evaluate Jsonnet", file=path, fix=BY_HAND)
    # Without an Application, nothing says that Argo CD will meet the file.
    if path.endswith(".json") and source.get("repoURL") != HERE and not _is_one_object(text):
        message = "Argo CD refuses the whole app, since this JSON file is not exactly one Kubernetes object"
        raise InputError(message, file=path, fix=_LEAVE_OUT)
    return manifests_in(path, text)


def _is_one_object(text: str) -> bool:
    try:
        return bool(lookup(json.loads(text), "kind"))
    except (ValueError, RecursionError):
        return False
