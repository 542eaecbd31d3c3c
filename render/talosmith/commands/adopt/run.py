"""The steps of adopting. Everything is tried in memory, so a failure writes nothing."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from talosmith.commands.adopt import manifests, talos
from talosmith.commands.adopt.adoption import Adoption
from talosmith.commands.adopt.differences import differences
from talosmith.commands.adopt.encryption import encrypted_files
from talosmith.commands.adopt.nodes import match_nodes
from talosmith.commands.adopt.running import Running
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs.sources import Sources
from talosmith.repo.files import is_inside
from talosmith.repo.layout import BOOTSTRAP, CA_FILE, CLUSTER_FILES
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot
from talosmith.writing import scaffold
from talosmith.writing.encrypt import FreshSecrets


def adopt(
    root: Path,
    configs: Sequence[Running],
    sources: Sources,
    *,
    recipient: str | None = None,
    key_file: Path | None = None,
) -> tuple[scaffold.Created, Report]:
    """The first config is a control plane's, which gives the bundle and the manifests."""
    running = configs[0]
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

    unpatched = talos.start(adoption, configs, secrets)
    if adoption.cluster is not None:
        manifests.describe_components(adoption, running, snapshot(adoption.repository()))
    if adoption.cluster is not None or unpatched:
        bases = talos.fit_bases(adoption, configs, sources, secrets)
        base = bases[running]
        if adoption.cluster is not None:
            manifests.describe_urls(adoption, running, snapshot(adoption.repository()), base)
        kept = manifests.leftovers(adoption, running, snapshot(adoption.repository()), base, keep=unpatched)
        if unpatched:
            talos.derive_patches(adoption, bases, kept)
    files, key = encrypted_files(adoption, running, secrets, recipient, key_file)
    if not adoption.has(CA_FILE):
        files[CA_FILE] = scaffold.ca_certificate(running.bundle)
    repository = Repository.planned(adoption.root, files)
    nodes = match_nodes(repository.cluster.nodes, configs)
    found = differences(snapshot(repository), nodes)
    if others := [node.name for node in repository.cluster.nodes if node not in nodes.values()]:
        adoption.note("not-compared", "note", f"no config was given for {', '.join(others)}")
    for file in dict.fromkeys(each.file for each in configs):
        if Path(file).is_file() and is_inside(Path(file), adoption.root):
            adoption.note(
                "root-keys", "warning", "it holds the cluster's keys in plain text", "never commit it", file
            )
    labels = {each: each.label if len(configs) == 1 else node.name for each, node in nodes.items()}
    report = _report(adoption.notes, {labels[each]: findings for each, findings in found.items()})
    return scaffold.create(adoption.root, files, key), report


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


def _report(notes: Sequence[Finding], found: Mapping[str, Sequence[Finding]]) -> Report:
    """`found` is by node. What several nodes have in common is said once."""
    owners: dict[Finding, list[str]] = {}
    for label, findings in found.items():
        for finding in dict.fromkeys(findings):
            owners.setdefault(finding, []).append(label)
    different: dict[str, list[Finding]] = {}
    for finding, labels in owners.items():
        if finding.severity == "error":
            different.setdefault(", ".join(labels), []).append(finding)
    remarks = (*notes, *(finding for finding in owners if finding.severity != "error"))
    number = sum(map(len, different.values()))
    source = next(iter(found)) if len(found) == 1 else f"the configs of {len(found)} nodes"
    return Report(
        title="talosmith init",
        summary=f"{count(number, 'difference')} from {source}: resolve this before you roll out"
        if number
        else f"no difference from {source} remains",
        sections=(
            Section(findings=remarks),
            *(
                Section(title=f"From {labels} to the render", findings=tuple(findings))
                for labels, findings in different.items()
            ),
        ),
    )
