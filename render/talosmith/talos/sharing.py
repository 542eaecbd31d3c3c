"""Several nodes' patches, sorted so that what all nodes share, or all of a role, is written once."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.model.cluster import Node
from talosmith.model.paths import FieldPath, items_at, leaves, with_value
from talosmith.talos.config import Setting
from talosmith.talos.derive import DELETE, IDENTITY, is_replaced
from talosmith.talos.layers import by_layer, is_for_one_node

APPENDED = {
    ("machine", "certSANs"),
    ("machine", "files"),
    ("machine", "install", "extraKernelArgs"),
    ("machine", "kernel", "modules"),
    ("machine", "kubelet", "extraMounts"),
    ("cluster", "apiServer", "certSANs"),
}
"""Lists to which each patch adds its items, so that nodes can share the first ones."""
_HOSTNAME = {*Setting.HOSTNAME.paths, ("HostnameConfig",), ("HostnameConfig", "auto")}

Patches = Sequence[dict[str, Any]]


@dataclass(frozen=True)
class _Piece:
    """The smallest part of a patch that may go to another file than the rest."""

    identity: tuple[tuple[str, str], ...]
    path: FieldPath
    value: Any = field(compare=False, repr=False)
    text: str = field(repr=False)
    """What is compared: the value, and for a list's item also those before it, which keeps their order."""
    is_item: bool = False
    clears: bool = False
    """It deletes a default that another piece then sets again."""
    refills: bool = False
    """It is that other piece, so it may not go to an earlier file than the deletion."""

    @property
    def setting(self) -> FieldPath:
        kind = dict(self.identity).get("kind")
        return (kind, *self.path) if kind else self.path

    @property
    def deletes(self) -> bool:
        return any(path[-1:] == ("$patch",) for path, _ in leaves(self.value))

    def is_inside(self, other: "_Piece") -> bool:
        return self.identity == other.identity and self.path[: len(other.path)] == other.path


def share(patches: Iterable[tuple[Node, Patches]]) -> dict[str, list[dict[str, Any]]]:
    """By layer. There are two nodes or more."""
    pairs = [(node, _pieces(documents)) for node, documents in patches]
    held = [(node, set(pieces)) for node, pieces in pairs]
    layers: dict[str, dict[_Piece, None]] = {}
    for node, pieces in pairs:
        for piece in pieces:
            layers.setdefault(_layer(piece, node, held), {})[piece] = None
    documents = {layer: _documents(pieces) for layer, pieces in layers.items()}
    if all(node.is_control_plane for node, _ in pairs):  # no worker shows what would suit one
        documents |= by_layer(documents.pop("talos", []), None)
    return documents


def _layer(piece: _Piece, node: Node, held: Sequence[tuple[Node, set[_Piece]]]) -> str:
    own = f"talos-node-{node.name}"
    if node.hostname and piece.setting in _HOSTNAME:
        return own
    if all(piece in pieces for _, pieces in held):
        return "talos"
    peers = [pieces for other, pieces in held if other.role == node.role]
    if len(peers) == 1 and _is_about_the_machine(piece.setting):
        return own
    return f"talos-{node.role}" if all(piece in pieces for pieces in peers) else own


def _is_about_the_machine(setting: FieldPath) -> bool:
    """With one node in a role, only a setting's meaning tells whether the next node should get it."""
    return is_for_one_node(setting) or any(
        setting[: len(disk)] == disk for disk in Setting.INSTALL_DISK.paths
    )


def _pieces(patches: Patches) -> list[_Piece]:
    pieces: list[_Piece] = []
    for patch in patches:
        identity = tuple((key, patch[key]) for key in IDENTITY if key in patch)
        body = {key: value for key, value in patch.items() if key not in IDENTITY}
        # A named document, such as a link or a volume, makes sense only as a whole.
        parts = [_Piece(identity, (), body, _text(body))] if "name" in patch else _split(identity, (), body)
        for piece in parts:
            cleared = [old for old in pieces if old.deletes and piece.is_inside(old)]
            pieces = [replace(old, clears=True) if old in cleared else old for old in pieces]
            pieces.append(replace(piece, refills=bool(cleared)))
    return pieces


def _split(identity: tuple[tuple[str, str], ...], path: FieldPath, value: Any) -> Iterator[_Piece]:
    setting = _Piece(identity, path, value, "").setting
    if isinstance(value, dict) and value and value != DELETE and not is_replaced(setting):
        for key, item in value.items():
            yield from _split(identity, (*path, key), item)
    elif path in APPENDED and isinstance(value, list) and value:
        for index, item in enumerate(value):
            yield _Piece(identity, path, item, _text(value[: index + 1]), is_item=True)
    else:
        yield _Piece(identity, path, value, _text(value))


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str)


def _documents(pieces: Iterable[_Piece]) -> list[dict[str, Any]]:
    bodies: dict[tuple[Any, bool], Any] = {}
    for piece in sorted(pieces, key=lambda piece: (bool(piece.identity), not piece.clears)):
        key = (piece.identity, piece.clears)
        value = [*items_at(bodies.get(key), *piece.path), piece.value] if piece.is_item else piece.value
        bodies[key] = with_value(bodies.get(key), piece.path, value)
    return [dict(identity) | body for (identity, _), body in bodies.items()]
