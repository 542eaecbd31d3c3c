"""A node's Talos patches, and tracing an error of talosctl's back to one of them."""

import bisect
import contextlib
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from talosmith.model import yaml
from talosmith.model.cluster import Node
from talosmith.model.errors import InputError, RejectedError, TalosmithError
from talosmith.model.paths import FieldPath, leaves
from talosmith.programs.sources import Sources
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.inputs import Input, open_input
from talosmith.snapshot.secrets import OpenDocument, Secrets
from talosmith.talos.api_server import unique_entries
from talosmith.talos.config import MachineConfig, Setting, kind_of
from talosmith.talos.layers import is_refused_on_workers

_LONGEST_HOSTNAME = 63


@dataclass(frozen=True)
class Patch:
    """One document. talosctl gets each by itself, so that a file may hold two of a kind."""

    input: Input
    document: OpenDocument

    @property
    def file(self) -> SourceFile:
        return self.input.file

    def path_to(self, path: FieldPath) -> FieldPath:
        """A path in `config.tree`, as one in the document."""
        return path[1:] if "kind" in self.document.value else path

    def place(self, path: FieldPath = ()) -> tuple[str, int]:
        """The file and the line on which a field was written."""
        return self.input.place(self.document.line_of(path))

    @property
    def config(self) -> MachineConfig:
        return MachineConfig([self.document.value])


def node_patches(
    repository: Repository, sources: Sources | None, secrets: Secrets, node: Node
) -> list[Patch]:
    """In the order in which they apply."""
    patches = []
    for file in repository.patches_for(node):
        opened = open_input(file, repository, sources, secrets, node)
        for document in opened.documents:
            if document.value and not isinstance(document.value, dict):
                path, line = opened.place(document.line)
                raise InputError(
                    "a patch must be a mapping; talosctl refuses JSON patches on multi-document configs",
                    file=path,
                    line=line,
                    fix="write the fields as they appear in the config, with `$patch: delete` to remove one",
                )
            if document.value:
                patches.append(Patch(opened, document))
    return patches


def first_of_like_nodes(repository: Repository, sources: Sources, secrets: Secrets) -> dict[str, Node]:
    """By a node's name, the first node for which talosctl gets the same input apart from that name."""
    firsts: dict[object, Node] = {}
    found = {}
    for node in repository.cluster.nodes:
        with contextlib.suppress(TalosmithError):  # making the node's own config reports it
            patches = node_patches(repository, sources, secrets, node)
            texts = ((patch.file.path, patch.document.clear_text) for patch in patches)
            inputs = (node.role, node.hostname, repository.installer_for(node), *texts)
            # talosctl may refuse a long name, and keeps one that a patch spells for the other nodes too.
            spelt = any(patch.config.get(Setting.HOSTNAME) == node.name for patch in patches)
            if len(node.name) <= _LONGEST_HOSTNAME and not spelt:
                found[node.name] = firsts.setdefault(inputs, node)
    return found


def refuse_repeats(config: MachineConfig, patches: Sequence[Patch]) -> None:
    """`config` is what the patches made for a control plane."""
    repeated = {entry for entry, times in Counter(unique_entries(config)).items() if times > 1}
    for patch in reversed(patches):
        for what, value in sorted(repeated.intersection(unique_entries(patch.config))):
            paths = [path for path, leaf in leaves(patch.document.value) if leaf == value]
            shown = "an entry" if patch.input.secrets else value
            file, line = patch.place(paths[-1] if paths else ())
            raise InputError(
                f"{shown} would appear twice among {what}, and kube-apiserver would not start",
                file=file,
                line=line,
                fix="remove it here: a patch adds to the lists of earlier patches and to Talos's own, "
                "which already exempt kube-system",
            )


def refuse_control_plane_documents(config: MachineConfig, patches: Sequence[Patch]) -> None:
    """`config` is what the patches made for a worker."""
    for patch in patches:
        for key in patch.config.tree.keys() & config.tree.keys():
            if is_refused_on_workers((key,)):
                file, line = patch.place(("kind",))
                raise InputError(
                    f"a worker gets this patch, and Talos accepts {kind_of((key,))} only on a control plane",
                    file=file,
                    line=line,
                    fix="move the document to talos-controlplane.yaml",
                )


def trace(
    error: RejectedError, patches: Sequence[Patch], attempt: Callable[[Sequence[Patch]], object]
) -> Patch | None:
    """The patch with which `error` first appears; None if it is none of them. Sets the error's place."""
    first_fault = error.message.partition("\n\t* ")[0]

    def fails(count: int) -> bool:
        try:
            attempt(patches[:count])
        except RejectedError as other:
            return first_fault in other.message
        return False

    count = bisect.bisect_left(range(len(patches) + 1), True, key=fails)
    if not 0 < count <= len(patches):
        return None
    patch = patches[count - 1]
    error.file, error.line = patch.input.place(_line(error.message, patch))
    error.secrets = set(patch.document.secrets.values())
    # talosctl counts lines from the start of the document, not of the file.
    error.message = re.sub(r"error decoding document \S* \(line \d+\): |(?<=  )line \d+: ", "", error.message)
    return patch


def _line(message: str, patch: Patch) -> int:
    document = patch.document
    if unknown := message.partition("unknown keys found during decoding:\n")[2]:
        try:
            return document.line_of(next(leaves(yaml.load(unknown, patch.file.path)))[0])
        except InputError:
            return document.line
    number = re.search(r"\n  line (\d+): ", message)
    if number and patch.file.is_sops:
        clear = yaml.Document(document.value, document.clear_text, 1)
        paths = [token.path for token in clear.tokens() if token.line == int(number[1])]
        return document.line_of(paths[-1] if paths else ())
    return document.start + int(number[1]) - 1 if number else document.line
