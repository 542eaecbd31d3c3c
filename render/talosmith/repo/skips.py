"""The files that `skip` leaves out, in a cluster's cluster.yaml and in those of its bases."""

from collections.abc import Mapping, Sequence

from talosmith.model.errors import OnError, did_you_mean
from talosmith.repo.bases import with_bases_of
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import Disk, is_within
from talosmith.repo.layout import BOOTSTRAP


def skipped_files(
    disk: Disk, cluster_file: ClusterFile, names: Mapping[str, Sequence[str]], on_error: OnError
) -> dict[str, str]:
    """By path, the folder whose `skip` names it. `names` are those of each folder's files.

    A name holds for that folder and for its own bases. A path from cluster.yaml picks one file.
    """
    skipped = dict[str, str]()
    for part in cluster_file.parts:
        folders = with_bases_of(disk, part, cluster_file.parts)
        paths = [(name, f"{folder}/{name}") for folder in folders for name in names[folder]]
        for index, entry in enumerate(part.texts("skip")):
            entry = entry.removeprefix(f"{BOOTSTRAP}/").rstrip("/")
            exact = disk.join(part.folder, entry)
            found = {path for name, path in paths if is_within(name, entry) or is_within(path, exact)}
            if not (found or (entry.startswith(".") and disk.has(exact) and is_within(exact, part.folder))):
                where = f"{part.folder}/{' or a base' if part.texts('base') else ''}"
                fix = did_you_mean(entry, [name for name, _ in paths]) or "remove the entry"
                on_error(part.error(("skip", index), f"`skip` names {entry}, which is not in {where}", fix))
            skipped |= dict.fromkeys(found, part.folder)
    return skipped
