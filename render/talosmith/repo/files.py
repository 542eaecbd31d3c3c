"""Reading a user's file, however their editor saved it."""

import codecs
import contextlib
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from talosmith.model.errors import InputError, LimitError

MAX_FILE_BYTES = 16 << 20

_NAME = re.compile(r"(?P<stem>.+?)(?P<sops>\.sops)?\.ya?ml(?P<template>\.j2)?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class SourceFile:
    path: str
    """From the cluster's folder. That of a base's file may start with `..`."""
    text: str = field(repr=False)
    """As on disk, but with LF line ends, a final newline and no BOM."""

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def stem(self) -> str:
        """The name without `.sops`, `.yaml` and `.j2`."""
        return self._part("stem") or self.name

    @property
    def is_sops(self) -> bool:
        """Whether its name says that it is encrypted."""
        return bool(self._part("sops"))

    @property
    def is_template(self) -> bool:
        return bool(self._part("template"))

    def _part(self, group: str) -> str | None:
        match = _NAME.fullmatch(self.name)
        return match[group] if match else None


Planned = Mapping[str, str | None]
"""Texts, by path, that count in place of what is on disk. None is a file that will be gone."""


@dataclass(frozen=True)
class Disk:
    """The files in and around a cluster's folder, as they are or as they are planned."""

    root: Path
    planned: Planned = field(default_factory=dict, repr=False)

    def has(self, path: str) -> bool:
        return self.planned[path] is not None if path in self.planned else os.path.isfile(self.root / path)  # noqa: PTH113

    def read(self, path: str) -> SourceFile:
        text = self.planned.get(path)
        return read_file(self.root, path) if text is None else SourceFile(path, text)

    def below(self, folder: str) -> list[str]:
        """The paths of a folder's files from that folder: its own, then the deeper ones. None is hidden."""
        found = {path.removeprefix(f"{folder}/") for path in self.planned if path.startswith(f"{folder}/")}
        for parent, folders, files in os.walk(self.root / folder):
            # A link to a folder counts as one file, unless it is a layer's folder.
            links = [name for name in folders if Path(parent, name).is_symlink()]
            above = Path(parent).relative_to(self.root / folder)
            folders[:] = [name for name in folders if not name.startswith(".")]
            for name in (*files, *links):
                if name in links and name.endswith(".d") and not above.parts:
                    found.update(f"{name}/{path}" for path in Disk(self.root).below(f"{folder}/{name}"))
                else:
                    found.add((above / name).as_posix())
        kept = (
            path
            for path in found
            if "/." not in f"/{path}" and self.planned.get(f"{folder}/{path}", "") is not None
        )
        return sorted(kept, key=lambda path: ("/" in path, path.split("/")))

    def join(self, folder: str, path: str) -> str:
        """The shortest spelling, from the cluster's folder, of a path that counts from `folder`."""
        return os.path.relpath(self.root / folder / path, self.root)

    def is_in_git(self, path: str) -> bool:
        """Whether it lies in the cluster's git repository, links followed. Without git, anything does."""
        top = git_top(self.root)
        real = Path(os.path.realpath(self.root / path))
        return top is None or (
            real.is_relative_to(top.resolve()) and ".git" not in real.relative_to(top.resolve()).parts
        )


def git_top(root: Path) -> Path | None:
    """The root of the git repository that holds a folder. It takes no git."""
    return next((each for each in (root, *root.parents) if (each / ".git").exists()), None)


def top_folder(root: Path) -> Path:
    """As `git_top`, with links resolved. Without a git repository, it is the folder itself."""
    real = real_folder(root)
    return git_top(real) or real


def real_folder(folder: Path) -> Path:
    """With links resolved, and spelt as git spells it. On macOS, `resolve` keeps the case that was typed."""
    folder = folder.resolve()
    if not folder.name:
        return folder
    parent = real_folder(folder.parent)
    if is_same_place(parent / folder.name.swapcase(), folder):
        with contextlib.suppress(OSError), os.scandir(parent) as entries:
            for entry in entries:
                if entry.name.casefold() == folder.name.casefold() and not entry.is_symlink():
                    return parent / entry.name
    return parent / folder.name


def is_within(path: str, entry: str) -> bool:
    """Whether `entry` is that path, or a folder above it."""
    return f"{path}/".startswith(f"{entry}/")


def is_yaml(name: str) -> bool:
    """Whether a name is that of a YAML file or of a template for one."""
    return bool(_NAME.fullmatch(name))


def read_file(root: Path, path: str) -> SourceFile:
    return SourceFile(path, read_text(root / path, path))


def read_text(location: Path, label: str) -> str:
    """`label` is what errors call the file."""
    try:
        with location.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"cannot read it: {error.strerror}", file=label, fix="check its name and permissions"
        ) from None
    return decode(data, label)


def decode(data: bytes, label: str) -> str:
    if len(data) > MAX_FILE_BYTES:
        raise LimitError(
            f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB for one file",
            file=label,
            fix="split it, or move large manifests to externalManifests",
        )
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in data[:4]:
        raise InputError(
            "it is saved as UTF-16, which helm, sops and Renovate misread", file=label, fix="save it as UTF-8"
        )
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError("it is not UTF-8 text", file=label, line=line, fix="save it as UTF-8") from None
    # sops moves comments between the documents of a CRLF file.
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text if text.endswith("\n") or not text else text + "\n"


def is_same_place(path: Path, other: Path) -> bool:
    """Comparing names is not enough where the file system ignores case, as on macOS."""
    try:
        return path.samefile(other)
    except OSError:
        return path.resolve() == other.resolve()


def is_inside(path: Path, folder: Path) -> bool:
    """Whether `path` is `folder` or is below it. Neither has to exist."""
    path = path.resolve()
    return any(is_same_place(place, folder) for place in (path, *path.parents))
