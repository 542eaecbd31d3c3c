"""topf's patch files in the order in which they apply, and new names that keep this order."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from talosmith.commands.importing.imported import ImportedFile
from talosmith.commands.importing.topf.config import ROLES, TopfConfig, TopfNode
from talosmith.model.errors import InputError

_PATCH = re.compile(r"\.ya?ml")
"""topf looks for it anywhere in a name, so it loads `x.yaml.bak` too."""


@dataclass(frozen=True)
class Layer:
    name: str
    """talosmith's, such as `talos-worker`."""
    folder: Path
    nodes: Sequence[TopfNode]
    files: Sequence[Path]

    def stem_of(self, file: Path) -> str:
        """From bootstrap/. A hidden file or folder loses its dot, since talosmith would skip it."""
        *folders, name = (part.lstrip(".") for part in file.relative_to(self.folder).parts)
        stem = re.sub(r"\.sops\b|\.?\bya?ml\b|\.tpl$", "", name) or "patch"
        return "/".join([f"{self.name}.d", *folders, stem])


def read_layers(config: TopfConfig, root: Path) -> list[Layer]:
    """Those that have a file, from the widest to the narrowest."""
    nodes = config.nodes
    places = [("talos", "all", nodes)]
    places += [(f"talos-{role}", name, [n for n in nodes if n.role == role]) for name, role in ROLES.items()]
    for name in dict.fromkeys(name for node in nodes for name in classes_of(node)):
        places.append((f"talos-group-{name}", f"class/{name}", [n for n in nodes if name in classes_of(n)]))
    places += [(f"talos-node-{node.name}", f"node/{node.host}", [node]) for node in nodes]
    layers = (Layer(name, root / folder, some, list(walk(root / folder))) for name, folder, some in places)
    return [layer for layer in layers if layer.files]


def classes_of(node: TopfNode) -> list[str]:
    return [str(name) for name in node.value.get("classes", [])]


def unused_folders(root: Path, layers: Sequence[Layer]) -> list[Path]:
    """Those with patches that no node gets."""
    used = {layer.folder for layer in layers}
    folders = sorted([*root.glob("node/*"), *root.glob("class/*")])
    if root / "all" not in used:
        folders.append(root / "patches")  # its name before topf 0.2
    return [folder for folder in folders if folder not in used and any(walk(folder))]


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """By name, into subfolders and links."""
    if not folder.is_dir():
        return
    if folder.resolve() in above:
        raise InputError("this link is part of a loop", file=os.path.normpath(folder), fix="remove it")
    for path in sorted(folder.iterdir(), key=lambda path: os.fsencode(path.name)):
        if not path.exists():  # topf then drops the layer's every patch without a word
            raise InputError(
                "this link's target does not exist", file=os.path.normpath(path), fix="correct or remove it"
            )
        if path.is_dir():
            yield from walk(path, (*above, folder.resolve()))
        elif _PATCH.search(path.resolve().name):
            yield path


def in_order(files: Sequence[ImportedFile]) -> list[ImportedFile]:
    """One layer's files. They are numbered if their new names would collide, or sort another way."""
    paths = [tuple(file.name.split("/")) for file in files]
    if paths == sorted(set(paths)):
        return list(files)
    width = len(str(len(files)))
    return [
        ImportedFile(f"{folder}/{number:0{width}}-{'-'.join(rest)}", file.text, file.origin, file.secret_keys)
        for number, (file, (folder, *rest)) in enumerate(zip(files, paths, strict=True), 1)
    ]
