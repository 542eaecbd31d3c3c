"""`files`: where a node's settings come from. It needs no age key, no chart and no program."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from talosmith.model.cluster import Node
from talosmith.model.errors import TalosmithError, location
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.model.paths import FieldPath, leaves, lookup, parse_pointer, to_dotted
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.inputs import Input, open_input
from talosmith.snapshot.secrets import MASK, StandIns
from talosmith.snapshot.strays import stray_files, unused_layers


@dataclass(frozen=True)
class _Stack:
    """Files of which each is laid over those above it."""

    title: str
    files: Sequence[SourceFile]
    prefix: FieldPath = ()
    """What `--field` calls their top."""
    node: Node | None = None
    """Whose patches they are. Without one, a template is a chart's."""


def list_files(repository: Repository, name: str | None, field: str | None = None) -> Report:
    node = _node(repository, name)
    secrets, sections = StandIns(repository.cluster.stand_ins), []
    for stack in _stacks(repository, node):
        findings = list[Finding]()
        for file in stack.files:
            try:
                opened = open_input(file, repository, None, secrets, stack.node)
            except TalosmithError as error:
                if field:
                    raise
                findings.append(_named(file, [f"cannot be read: {error}"]))
            else:
                findings += _settings(opened, stack, field) if field else [_listed(opened)]
        sections.append(Section(title=stack.title, findings=tuple(findings), numbered=True))
    number = sum(len(section.findings) for section in sections)
    if not field:
        summary = f"{count(number, 'file')} for {node.name}. In each list, later files override earlier ones."
    elif number:
        summary = f"{count(number, 'setting')} for {node.name}. A later one wins, but a patch adds to a list."
    else:
        summary = f"No file sets {field} for {node.name}. It may be a default, or follow from cluster.yaml."
    sections.append(
        Section(title="Not rendered", findings=(*stray_files(repository), *unused_layers(repository)))
    )
    return Report(title=f"Files of {node.name}", summary=summary, sections=tuple(sections))


def _node(repository: Repository, name: str | None) -> Node:
    first, *others = repository.select_nodes([name] if name else [])
    if others:
        names = ", ".join(node.name for node in (first, *others))
        raise TalosmithError("`files` lists the files of one node", fix=f"name one of: {names}")
    return first


def _stacks(repository: Repository, node: Node) -> Iterator[_Stack]:
    layout, disk = repository.layout, repository.disk
    settings = []
    for part in repository.cluster_file.parts:
        settings += [disk.read(part.path)] if disk.has(part.path) else []
        settings += [file for file in layout.variables if file.folder == part.folder]
    yield _Stack("Settings and variables", settings, ("vars",), node)
    yield _Stack("Talos patches", repository.patches_for(node), (), node)
    if node.is_control_plane:
        for name, release in repository.releases.items():
            yield _Stack(f"Values of {name} (the chart {release.ref})", release.files, (name,))
        yield _Stack("Manifests", list(layout.manifests.values()))


def _listed(opened: Input) -> Finding:
    remarks = [f"includes {file.path}" for file in opened.included]
    if opened.file.is_template:
        remarks += (f"reads the encrypted variable {secret}" for secret in opened.secrets)
    return _named(opened.file, remarks)


def _named(file: SourceFile, remarks: Sequence[str]) -> Finding:
    path = file.path
    return Finding(rule="file", severity="note", message=path, file=path, detail="\n".join(remarks) or None)


def _settings(opened: Input, stack: _Stack, field: str) -> Iterator[Finding]:
    wanted = to_dotted(parse_pointer(field)) if field.startswith("/") else field
    for document in opened.documents if stack.prefix or stack.node else ():
        kind = lookup(document.value, "kind")
        if kind and lookup(document.value, "metadata", "name"):
            continue  # a Kubernetes object after the values
        prefix = (
            (str(kind),)
            if kind and not stack.prefix
            else ()
            if opened.file.stem == "cluster"
            else stack.prefix
        )
        for path, value in leaves(document.value or None):
            name = to_dotted((*prefix, *path))
            if path and re.search(rf"(^|\.){re.escape(wanted)}($|[.\[])", name):
                file, line = opened.place(document.line_of(path))
                secret = document.secrets.get(path)
                shown = f"{MASK}, from {secret.file}" if secret else _shown(value)
                message = f"{location(file, line)}: {name}: {shown}"
                yield Finding(rule="setting", severity="note", message=message, file=file, line=line)


def _shown(value: Any) -> str:
    """A long text may be a manifest or a key."""
    if isinstance(value, str) and "\n" in value.strip():
        return f"({count(len(value.splitlines()), 'line')})"
    return json.dumps(value, ensure_ascii=False)
