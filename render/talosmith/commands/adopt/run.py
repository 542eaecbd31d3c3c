"""The steps of adopting. Everything is tried in memory, so a failure writes nothing."""

from pathlib import Path

from talosmith.commands.adopt import manifests, talos
from talosmith.commands.adopt.adoption import Adoption
from talosmith.commands.adopt.differences import differences
from talosmith.commands.adopt.encryption import encrypted_files
from talosmith.commands.adopt.running import Running
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs.sources import Sources
from talosmith.repo.layout import BOOTSTRAP, CA_FILE, CLUSTER_FILES
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot
from talosmith.writing import scaffold
from talosmith.writing.encrypt import FreshSecrets


def adopt(
    root: Path,
    running: Running,
    sources: Sources,
    *,
    recipient: str | None = None,
    key_file: Path | None = None,
) -> tuple[scaffold.Created, Report]:
    scaffold.check_recipient(recipient)
    if root.exists() and not root.is_dir():
        raise TalosmithError(
            f"{root} is not a folder", fix="give the folder that holds, or will hold, bootstrap/"
        )
    adoption = Adoption(root.resolve())
    adoption.cluster = None if any(map(adoption.has, CLUSTER_FILES)) else {}
    secrets = FreshSecrets()

    def snapshot(repository: Repository) -> Snapshot:
        return Snapshot(repository, sources, secrets)

    unpatched = talos.start(adoption, running, secrets)
    if adoption.cluster is not None:
        manifests.describe_components(adoption, running, snapshot(adoption.repository()))
    if adoption.cluster is not None or unpatched:
        base = talos.fit_base(adoption, running, sources, secrets)
        if adoption.cluster is not None:
            manifests.describe_urls(adoption, running, snapshot(adoption.repository()), base)
        kept = manifests.leftovers(adoption, running, snapshot(adoption.repository()), base, keep=unpatched)
        if unpatched:
            talos.derive_patch(adoption, running, base, kept)
    files, key = encrypted_files(adoption, running, secrets, recipient, key_file)
    if not adoption.has(CA_FILE):
        files[CA_FILE] = scaffold.ca_certificate(running.bundle)
    found = differences(snapshot(Repository.planned(adoption.root, files)), running)
    if Path(running.label).is_file() and Path(running.label).resolve().is_relative_to(adoption.root):
        adoption.note(
            "root-keys", "warning", "it holds the root keys in clear", "never commit it", running.label
        )
    return scaffold.create(adoption.root, files, key), _report(running, [*adoption.notes, *found])


def enclosing_root(start: Path) -> Path:
    """The folder that holds bootstrap/, looking no higher than the top of a git repository."""
    start = start.resolve()
    for folder in (start, *start.parents) if start.exists() else ():
        if any((folder / name).is_file() for name in CLUSTER_FILES):
            return folder
        if (folder / BOOTSTRAP).is_dir() and (folder == start or start.is_relative_to(folder / BOOTSTRAP)):
            return folder
        if (folder / ".git").exists():
            break
    return start


def _report(running: Running, findings: list[Finding]) -> Report:
    different = tuple(each for each in findings if each.severity == "error")
    return Report(
        title="talosmith init",
        summary=f"{count(len(different), 'difference')} from {running.label}: resolve before you roll out"
        if different
        else f"no difference from {running.label} remains",
        sections=(
            Section(findings=tuple(each for each in findings if each.severity != "error")),
            Section(title=f"From {running.label} to the render", findings=different),
        ),
    )
