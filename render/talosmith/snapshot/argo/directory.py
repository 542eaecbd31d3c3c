"""A source of plain files."""

import json
import os

from talosmith.model import yaml
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import lookup
from talosmith.snapshot.argo.apps import UnreadError
from talosmith.snapshot.argo.charts import objects_in
from talosmith.snapshot.argo.options import Source, as_text
from talosmith.snapshot.argo.reader import Reading, manifests_in
from talosmith.snapshot.argo.tree import BY_HAND, HERE, glob_matches

_LEAVE_OUT = "move it out of the app's folder, or add it to `directory.exclude`"


def read_directory(reading: Reading, source: Source, folder: str) -> None:
    tree = reading.setting.tree
    include, exclude = (as_text(source.get("directory", key)) for key in ("include", "exclude"))
    files = (path for path, is_folder in tree.walk(folder, hidden=True) if not is_folder)
    for path in sorted(files, key=lambda path: tree.from_top(path).split("/")):
        name = os.path.relpath(tree.root / path, tree.root / folder)
        if exclude and glob_matches(exclude, name):
            tree.used.add(path)
        elif (
            name.endswith((".yaml", ".yml", ".json", ".jsonnet"))
            and ("/" not in name or source.get("directory", "recurse"))
            and (not include or glob_matches(include, name))
        ):
            try:
                if reading.is_file(path):  # Argo CD skips a link that leads nowhere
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
    if source.get("repoURL") == HERE:  # with no Application, nothing says that Argo CD will meet the file
        return manifests_in(path, text)
    if path.endswith(".json") and not _is_one_object(text):
        message = "Argo CD refuses the whole app, since this JSON file is not exactly one Kubernetes object"
        raise InputError(message, file=path, fix=_LEAVE_OUT)
    if _starts_with_object(path, text):
        return objects_in(yaml.load_documents(text, path), path)
    return manifests_in(path, text)


def _starts_with_object(path: str, text: str) -> bool:
    """Then Argo CD takes every document of the file for one."""
    values = (yaml.load(chunk, path) for _, chunk in yaml.split(text))
    try:
        return bool(lookup(next((value for value in values if value is not None), None), "kind"))
    except InputError:
        return False


def _is_one_object(text: str) -> bool:
    try:
        return bool(lookup(json.loads(text), "kind"))
    except (ValueError, RecursionError):
        return False
