"""The clusters whose folders are gone since a commit. A moved cluster is recognised by its name."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from talosmith.programs import git
from talosmith.repo.files import top_folder
from talosmith.repo.layout import CLUSTER_FILES, is_cluster
from talosmith.repo.repository import Repository
from talosmith.snapshot.clusters import Clusters, cluster_folders


def departed(top: Path, commit: str) -> dict[str, str]:
    """Their names, by the folders that they had."""
    if all(is_cluster(top / folder) for folder in cluster_folders(git.files_at(top, commit))):
        return {}
    with git.checkout(top, commit) as copy:
        names = Clusters.find(copy).names
    return {folder: name for folder, name in names.items() if not is_cluster(top / folder)}


def earlier_folder(repository: Repository, commit: str) -> str | None:
    """From git's root, for a cluster that the commit has in another folder."""
    if any(path in CLUSTER_FILES for path in git.files_at(repository.root, commit)):
        return None
    names = departed(top_folder(repository.root), commit)
    return next((folder for folder, name in names.items() if name == repository.cluster.name), None)


@contextlib.contextmanager
def checkout_of(repository: Repository, commit: str, moved_from: str | None) -> Iterator[Path]:
    """A cluster's folder, in a copy of the whole git repository at a commit."""
    with git.checkout(top_folder(repository.root) if moved_from else repository.root, commit) as copy:
        yield copy / moved_from if moved_from else copy
