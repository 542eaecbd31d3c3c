"""The files that are, or are about to be, in git."""

import contextlib
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from talosmith.model import encrypted, yaml
from talosmith.model.errors import InputError, OnError
from talosmith.programs import git
from talosmith.repo.files import Disk, SourceFile, is_yaml, read_file
from talosmith.repo.layout import BOOTSTRAP, read_cluster_file
from talosmith.repo.roles import chart_folder, is_talos_patch
from talosmith.snapshot.argo.apps import DEPLOY, App
from talosmith.snapshot.argo.kustomization import NAMES
from talosmith.snapshot.variables import is_plain


@dataclass(frozen=True, repr=False)
class File:
    source: SourceFile
    documents: list[yaml.Document]
    """Empty unless it is YAML in bootstrap/ or deploy/, or that an app reads."""
    in_kustomization: bool = False
    """Whether a kustomization lies in its folder or above it."""
    in_bootstrap: bool = False
    """Or in a base."""

    @property
    def path(self) -> str:
        return self.source.path

    @property
    def is_talos(self) -> bool:
        """Whether talosctl or talosmith reads it, rather than helm or Kubernetes."""
        own = self.source.stem in ("cluster", "talos-schematic", "talos-vars")
        return self.in_bootstrap and (own or is_talos_patch(self.path))

    @property
    def is_values(self) -> bool:
        return self.in_bootstrap and self.source.stem.endswith("-values") and not self.is_talos

    @cached_property
    def is_encrypted(self) -> bool:
        return encrypted.is_encrypted(self.documents)


def read_files(root: Path, on_error: OnError, *, deploy: bool) -> list[File]:
    """Outside the two folders, files are only searched for keys. Without `deploy`, only bootstrap/ counts."""
    files = []
    bases, charts = _other_folders(root)
    paths = sorted({*_paths(root), *(path for base in (*bases, *charts) for path in _in_folder(root, base))})
    for path in paths:
        # helm reads the templates of a chart, and they are no YAML before that.
        folder = (
            "" if path.startswith(charts) else BOOTSTRAP if path.startswith(bases) else path.partition("/")[0]
        )
        if not (deploy or folder == BOOTSTRAP) or not (root / path).is_file():
            continue
        data = is_yaml(path) or (folder == DEPLOY and path.endswith(".json"))
        parsed = data and folder in (BOOTSTRAP, DEPLOY) and not path.endswith((".j2", "/.sops.yaml"))
        try:
            source = read_file(root, path)
        except InputError as error:
            if parsed and not path.endswith(".json"):
                on_error(error)
            continue
        try:
            documents = yaml.load_documents(source.text, path) if parsed else []
            files.append(
                File(source, documents, folder == DEPLOY and _is_kustomized(root, path), folder == BOOTSTRAP)
            )
        except InputError as error:
            files.append(File(source, [], in_bootstrap=folder == BOOTSTRAP))
            # Deeper folders also hold templates, what those include, and files that only a Pod reads.
            has_role = f"{source.folder}/" in (f"{BOOTSTRAP}/", *bases) or is_talos_patch(path)
            if (folder == BOOTSTRAP and (has_role or is_plain(source.text))) or (
                "apiVersion:" in source.text and "{{" not in source.text
            ):
                on_error(error)
    return files


def _other_folders(root: Path) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The bases, and the charts that are taken from folders. Each path ends in `/`."""
    try:
        cluster_file = read_cluster_file(root)
    except InputError:  # opening the repository reports it
        return (), ()
    charts = (chart_folder(Disk(root), cluster_file, name) for name in cluster_file.cluster.charts)
    return tuple(f"{part.folder}/" for part in cluster_file.parts[:-1]), tuple(f"{c}/" for c in charts if c)


def _in_folder(root: Path, folder: str) -> list[str]:
    """A base may be another cluster's bootstrap/, whose bundle and certificate are its own."""
    names = git.files(root / folder) or Disk(root).below(folder.rstrip("/"))
    is_cluster = Path(folder).name == BOOTSTRAP
    return [
        folder + name
        for name in names
        if not (is_cluster and name.startswith("talos-secrets.sops."))
        and "/." not in f"/{name}".rpartition("/")[0]
    ]


def with_files_of(root: Path, apps: Sequence[App], files: Sequence[File]) -> list[File]:
    """With those parsed too that hold an app's objects or values, wherever they lie."""
    paths = {made.file for app in apps for made in app.objects}
    paths |= {layer.file for app in apps for use in app.chart_uses for layer in use.layers}
    by_path = {file.path: file for file in files}
    for path in sorted(paths - {file.path for file in files if file.documents}):
        if is_yaml(path) or path.endswith(".json"):
            with contextlib.suppress(InputError):  # reading the app reports it
                source = read_file(root, path)
                by_path[path] = File(
                    source, yaml.load_documents(source.text, path), _is_kustomized(root, path)
                )
    return list(by_path.values())


def _is_kustomized(root: Path, path: str) -> bool:
    return any((root / folder / name).is_file() for folder in Path(path).parents[:-1] for name in NAMES)


def _paths(root: Path) -> list[str]:
    listed = git.files(root)
    # The repository may be an ignored folder of some other one.
    if not any(path.partition("/")[0] == BOOTSTRAP for path in listed):
        listed = [BOOTSTRAP, DEPLOY]
    paths = []
    for path in listed:
        if path.partition("/")[0] in (BOOTSTRAP, DEPLOY):
            # A folder that git does not look into, such as a link out of it, is read all the same.
            below = git.walk(root, path.rstrip("/"))
            paths += [inner for inner in below if "/." not in inner.rpartition("/")[0]] or [path]
    # A file that links lead to is reported once, by its name in those two folders.
    seen = {os.path.realpath(root / path) for path in paths}
    return sorted({*paths, *(path for path in listed if os.path.realpath(root / path) not in seen)})
