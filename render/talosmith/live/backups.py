"""Taking an etcd snapshot, and verifying one."""

import contextlib
import glob
import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from talosmith.model import progress
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding
from talosmith.programs import git
from talosmith.programs.talos_errors import NodeError
from talosmith.programs.talos_etcd import EtcdClient
from talosmith.repo.files import git_top

_DIGEST_BYTES = 32
_BOLT_MAGIC = slice(16, 20), bytes.fromhex("edda0ced")


def take_snapshot(clients: Sequence[EtcdClient], path: Path) -> list[Finding]:
    """From the first of the control planes that gives a sound one. Returns warnings.

    The file appears whole and verified, or not at all, and only then replaces an earlier one.
    """
    warnings = []
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}.partial")
    try:
        _require_replaceable(path)
        _make_folder(path.parent)
        for leftover in path.parent.glob(
            f".{glob.escape(path.name)}.{'[0-9a-f]' * 12}.partial*"
        ):  # after a kill
            leftover.unlink()
        partial.touch(0o600)
        for client in clients:
            try:
                client.snapshot(partial)
                with progress.task("verifying the snapshot"):
                    verify_snapshot(partial, f"the snapshot from {client.node.name}")
                break
            except (NodeError, DamagedError) as error:
                if client is clients[-1]:
                    raise
                warnings.append(
                    Finding(
                        rule="", severity="warning", message=f"{error.message}; tried the next control plane"
                    )
                )
        partial.replace(path)
    except OSError as error:
        raise TalosmithError(f"cannot write {path}: {error.strerror}", fix="choose another place") from None
    finally:
        for leftover in (partial, partial.with_name(f"{partial.name}.part")):
            with contextlib.suppress(OSError):
                leftover.unlink()
    return warnings + _seen_by_git(path)


class DamagedError(TalosmithError):
    pass


def verify_snapshot(path: Path, label: str) -> None:
    """etcd ends a snapshot with the SHA-256 of its database. talosctl only sees that there is room for it."""
    digest = hashlib.sha256()
    with path.open("rb") as stream:
        left = os.fstat(stream.fileno()).st_size - _DIGEST_BYTES
        while left > 0 and (block := stream.read(min(left, 1 << 20))):
            digest.update(block)
            left -= len(block)
        stated = stream.read()
    if not _is_database(path):
        raise DamagedError(
            f"{label} is not an etcd snapshot", fix="if it is compressed or encrypted, undo that first"
        )
    if stated != digest.digest():
        raise DamagedError(
            f"{label} is damaged or cut short: its checksum does not match",
            fix="use another snapshot; a copy of etcd's own database has no checksum, "
            "and needs `talosctl bootstrap --recover-from FILE --recover-skip-hash-check`",
        )


def _is_database(path: Path) -> bool:
    place, magic = _BOLT_MAGIC
    with path.open("rb") as stream:
        return stream.read(place.stop)[place] == magic


def _require_replaceable(path: Path) -> None:
    if path.exists() and not (path.is_file() and (not path.stat().st_size or _is_database(path))):
        raise TalosmithError(f"{path} exists, and is not an etcd snapshot", fix="choose another name")


def _make_folder(folder: Path) -> None:
    """One that is made for snapshots is hidden from git."""
    if not folder.is_dir():
        folder.mkdir(mode=0o700, parents=True)
        (folder / ".gitignore").write_text("*\n")


def _seen_by_git(path: Path) -> list[Finding]:
    folder = path.parent.resolve()
    if not git_top(folder) or git.ignores(folder, path.name):
        return []
    message = f"git does not ignore {path}, which holds every object of the cluster"
    return [Finding(rule="", severity="warning", message=message, fix="move it, or add it to .gitignore")]
