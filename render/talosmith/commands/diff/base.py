"""The repository as it was at a revision."""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from talosmith.commands.diff.secrets import says_the_same, with_new_ciphertexts
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.paths import lookup
from talosmith.programs import git
from talosmith.repo.cluster_part import ClusterPart
from talosmith.repo.files import Disk, SourceFile, is_yaml, read_file, read_text
from talosmith.repo.layout import BOOTSTRAP, CA_FILE, CLUSTER_FILES, is_cluster
from talosmith.repo.repository import Repository
from talosmith.snapshot.argo.apps import DEPLOY
from talosmith.snapshot.departures import checkout_of, earlier_folder
from talosmith.snapshot.includes import INCLUDES


@dataclass(frozen=True)
class Base:
    repository: Repository | None
    """None if it holds nothing that can be rendered."""
    certificate: str
    adopted: bool
    """It has a bootstrap/ that something else rendered, so a cluster may well be running."""
    left_to_argo: list[Finding]
    commit: str
    opened: Collection[str] = ()
    """The files whose secrets were compared with the key."""
    committed: Repository | None = None
    """With its own ciphertexts, from which its stamps were made."""
    moved_from: str | None = None


@contextlib.contextmanager
def read_base(head: Repository, revision: str) -> Iterator[Base]:
    """Its files stay on disk meanwhile, since helm and templates read them."""
    commit = git.resolve(head.root, revision)
    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(git.checkout(head.root, commit, [BOOTSTRAP, DEPLOY]))
        moved_from = None if is_cluster(folder) else earlier_folder(head, commit)
        if moved_from or _reads_beyond(folder):
            folder = stack.enter_context(checkout_of(head, commit, moved_from))
        known = is_cluster(folder)
        adopted = not known and (folder / BOOTSTRAP).is_dir()
        repository = _open(folder, revision) if known else _borrowing(folder, head) if adopted else None
        opened = with_new_ciphertexts(repository, head) if repository and known else {}
        compared = Repository.planned(folder, opened) if opened else repository
        yield Base(
            compared,
            certificate(folder),
            adopted,
            _argo_changes(folder, head),
            commit,
            opened.keys(),
            repository,
            moved_from and Path(moved_from, BOOTSTRAP).as_posix(),
        )


def certificate(root: Path) -> str:
    return read_text(root / CA_FILE, CA_FILE) if (root / CA_FILE).is_file() else ""


def _reads_beyond(root: Path) -> bool:
    """Whether bootstrap/ may name other folders. A copy of the whole git repository takes longer."""
    disk = Disk(root)
    with contextlib.suppress(InputError):  # opening the repository reports it
        for path in (f"{BOOTSTRAP}/{name}" for name in disk.below(BOOTSTRAP)):
            if path in CLUSTER_FILES:
                value = ClusterPart(disk.read(path)).value
                if value.get("base") or any(
                    lookup(each, "path") for each in (value.get("charts") or {}).values()
                ):
                    return True
            elif SourceFile(path, "").is_template and INCLUDES.search(disk.read(path).text):
                return True
    return False


def _open(folder: Path, revision: str) -> Repository:
    try:
        return Repository.open(folder)
    except InputError as error:
        fix = "compare with a revision that renders"
        raise InputError(
            f"at {revision}: {error.message}", file=error.file, line=error.line, fix=fix
        ) from None


def _borrowing(folder: Path, head: Repository) -> Repository | None:
    """The base's files under the working tree's cluster.yaml, if they are of the kind that it describes."""

    def on_error(error: TalosmithError) -> None:
        if error.file != CLUSTER_FILES[0]:  # which may name files that came later
            raise error

    try:
        text = read_file(head.root, head.cluster_file.path).text
        return Repository.planned(folder, {CLUSTER_FILES[0]: text}, on_error)
    except InputError:
        return None


def _argo_changes(folder: Path, head: Repository) -> list[Finding]:
    """A file counts as a difference even if no app reads it."""
    old = git.walk(folder, DEPLOY)
    paths = {path for path in (*old, *git.files(head.root)) if path.startswith(f"{DEPLOY}/")}
    findings = []
    for path in sorted(paths | {each.path for each in head.layout.skipped if each.folder == BOOTSTRAP}):
        was, now = (folder / path).is_file(), (head.root / path).is_file()
        if was != now or (now and not is_same(folder, head.root, path)):
            message = f"{path}: {'changed' if was and now else 'added' if now else 'removed'}"
            findings.append(Finding(rule="deploy-changed", severity="note", message=message, file=path))
    return findings


def is_same(old: Path, new: Path, path: str) -> bool:
    try:
        before, after = read_file(old, path), read_file(new, path)
    except InputError:  # not text
        return (old / path).read_bytes() == (new / path).read_bytes()
    return says_the_same(before, after) if is_yaml(path) else before == after
