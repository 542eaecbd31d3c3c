"""`old-field`: a field of the old config shape beside the typed document that has replaced it."""

from collections.abc import Iterator
from typing import Any

from talosmith.compare.marks import Fields
from talosmith.compare.mask import masked
from talosmith.model import yaml
from talosmith.model.cluster import Node
from talosmith.model.findings import Finding
from talosmith.model.paths import FieldPath, leaves, lookup, to_dotted, to_pointer
from talosmith.model.versions import spell
from talosmith.repo.repository import Repository
from talosmith.snapshot.patches import Patch
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import encryption, typed, versions
from talosmith.talos.config import kind_of
from talosmith.talos.conversions import TAINT, Values
from talosmith.talos.derive import DELETE
from talosmith.talos.layers import is_refused_on_workers
from talosmith.talos.patches import documents_setting

_CONTROL_PLANES = "talos-controlplane"


def old_fields(snapshot: Snapshot, node: Node) -> Iterator[Finding]:
    """One for each section of each patch."""
    repository = snapshot.repository
    if not versions.has_typed_documents(repository.config_version):
        return
    conflicts = typed.conflicts(snapshot.state(node).config.tree)
    for patch in snapshot.patches(node):
        moves = typed.moves(patch.config.main)
        for section, kind in conflicts.items():
            if lookup(patch.config.main, *section) in (None, DELETE):
                continue
            values, remarks = _replacement(patch, [move for move in moves if move.section == section])
            if kind == encryption.KIND:  # a patch would add to the bundle's key, and not replace it
                values, remarks = {}, [encryption.WITH_TYPED_DOCUMENTS]
            if values and patch.file.is_template:
                remarks.append(f"the values are those that the template gives {node.name}")
            kinds = list(dict.fromkeys(map(kind_of, values))) or [kind]
            file, line = patch.place(section)
            yield Finding(
                rule="old-field",
                severity="error",
                message=f"with configVersion {spell(repository.config_version)}, "
                f"Talos refuses {to_dotted(section)}: "
                f"{' and '.join(kinds)} {'replace' if kinds[1:] else 'replaces'} it",
                file=file,
                line=line,
                path=to_pointer(section),
                detail=_yaml(values, _is_for_workers_too(repository, node, patch)) or None,
                fix="\n".join([*([_what_to_do(values)] if values or not remarks else ()), *remarks]),
            )


def _what_to_do(values: Values) -> str:
    return "remove it, and write the above in its place" if values else "remove it: it needs no document"


def _replacement(patch: Patch, moves: list[typed.Move]) -> tuple[Values, list[str]]:
    """The typed fields, masked, and remarks on what they do not cover."""
    hidden = Fields(frozenset(patch.document.secrets)) | patch.config.secret_fields
    values: Values = {}
    remarks = []
    for move in moves:
        name, source = to_dotted(move.name), move.sources[0]
        is_secret = any(_has_secret(patch.config.main, path, hidden) for path in move.sources)
        if move.values is None:
            remarks.append(
                f"{name} has no equivalent in the typed documents: {move.way_out}, "
                "or stay at configVersion v1.13"
            )
        elif move.keeps_value:
            values |= {path: masked(value, source, hidden) for path, value in move.values.items()}
            if is_secret:
                remarks.append(f"copy what is masked from {name}, and keep it encrypted")
        elif is_secret:  # even which documents it gives may tell the value
            remarks.append(f"{name} holds a secret, so write its document by hand, in an encrypted patch")
        else:
            values |= move.values
            remarks += (
                f"{to_dotted(path)} can be removed too" for path in move.sources if path[0] != source[0]
            )
    if any(path[:2] == ("KubeProxyConfig", "extraArgs") for path in values):
        remarks.append("kube-proxy now reads a config file and may ignore arguments: prefer `config`")
    return values, list(dict.fromkeys(remarks))


def _has_secret(document: Any, path: FieldPath, hidden: Fields) -> bool:
    return any(hidden.covers(inside) for inside, _ in leaves(lookup(document, *path), path))


def _is_for_workers_too(repository: Repository, node: Node, patch: Patch) -> bool:
    """Also for those that the cluster does not have yet."""
    own = (repository.layout.patches.get(layer, ()) for layer in (_CONTROL_PLANES, f"talos-node-{node.name}"))
    return not any(patch.file in files for files in own)


def _yaml(values: Values, for_workers_too: bool) -> str:
    apart = [path for path in values if for_workers_too and (is_refused_on_workers(path) or path == TAINT)]
    here, there = (
        documents_setting({path: value for path, value in values.items() if (path in apart) == is_apart})
        for is_apart in (False, True)
    )
    texts = [yaml.dump(document) for document in here]
    texts += (
        f"# In {_CONTROL_PLANES}.yaml: a worker refuses it.\n{yaml.dump(document)}" for document in there
    )
    return "".join(f"---\n{text}" for text in texts).rstrip("\n")
