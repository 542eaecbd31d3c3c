"""A folder of Terraform files, with the arguments that it is called with."""

import contextlib
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wcmatch import glob

from talosmith.model.errors import InputError
from talosmith.repo.files import read_file
from talosmith.snapshot.terraform.expressions import Scope, entries, follow
from talosmith.snapshot.terraform.resources import Made, anything, made_by, makes_objects
from talosmith.snapshot.terraform.syntax import Block, read_arguments, read_blocks, written
from talosmith.snapshot.terraform.values import FUNCTIONS, UNKNOWN, is_known, to_text

_MOST_COUNTED = 100
_IGNORES_DATA = re.compile(r"ignore_changes.*\b(all|data|binary_data)\b")
_NO_VARIABLES = Scope(lambda _: UNKNOWN, FUNCTIONS)


class Files:
    """Paths count from git's root."""

    def __init__(self, top: Path, paths: Sequence[str], configuration: Sequence[str]) -> None:
        self.paths, self._top = set(paths), top
        self.folders: dict[str, dict[tuple[str, ...], Block]] = defaultdict(dict)
        self.settings: dict[str, dict[str, Any]] = defaultdict(dict)
        """The variables that each folder's tfvars files set."""
        self.broken: dict[str, tuple[InputError, str]] = {}
        """Each with its text, if that could be read."""
        for path in sorted(configuration, key=lambda path: "override." in posixpath.basename(path)):
            text = ""
            try:
                text = self.text(path)
                self._add(posixpath.dirname(path), read_blocks(text, path))
            except InputError as error:
                self.broken[path] = error, text
        for path in sorted(paths, key=lambda path: path.endswith(".auto.tfvars")):
            if f"/{path}".endswith(("/terraform.tfvars", ".auto.tfvars")):
                with contextlib.suppress(InputError):  # it may be encrypted, and gives only guesses
                    self.settings[posixpath.dirname(path)] |= read_arguments(self.text(path), path)

    def _add(self, folder: str, blocks: Sequence[Block]) -> None:
        known = self.folders[folder]
        for block in blocks:
            first = known.get(block.address, block)
            known[block.address] = replace(first, body=first.body | block.body)

    def text(self, path: str) -> str:
        return read_file(self._top, path).text if path in self.paths else UNKNOWN

    def called(self, block: Block) -> str | None:
        """The folder of the module that a block calls, if it is in the repository."""
        source = to_text(_NO_VARIABLES.value(block.body.get("source")))
        folder = _join(posixpath.dirname(block.file), source)
        return folder if source.startswith(("./", "../")) and folder in self.folders else None

    def roots(self) -> list[str]:
        blocks = (block for folder in self.folders.values() for block in folder.values())
        called = {self.called(block) for block in blocks if block.address[0] == "module"}
        return [folder for folder in self.folders if folder not in called]


class Module:
    def __init__(self, files: Files, trail: Sequence[str], arguments: dict[str, Any], *, guess: bool) -> None:
        """`trail` leads from the root module's folder to this one's. With `guess`, defaults hold."""
        self._files, self._trail, self._arguments, self._guess = files, trail, arguments, guess
        self._blocks = files.folders[trail[-1]]
        self._values: dict[tuple[str, ...], Any] = {}
        self._children: list[Module] = []
        own: dict[str, Callable[..., Any]] = {
            "file": lambda path: files.text(self._path(path)),
            "fileset": self._fileset,
            "templatefile": self._templatefile,
        }
        self._scope = Scope(self._resolve, FUNCTIONS | own)

    def made(self) -> Iterator[tuple[Block, Made]]:
        """Here, and in the modules that this one calls."""
        for address, block in self._blocks.items():
            if address[0] == "module" and self._files.called(block) is not None:
                self._named(address)
            elif address[0] == "module" and self._may_reach_a_cluster(block):
                yield from ((block, made) for made in anything())
            elif makes_objects(address):
                ignores_data = bool(_IGNORES_DATA.search(written(block.body.get("lifecycle"))))
                for _, scope in self._repeats(block):
                    found = made_by(address[1], scope.value(block.body), ignores_data=ignores_data)
                    yield from ((block, made) for made in found)
        for child in self._children:
            yield from child.made()

    def _may_reach_a_cluster(self, module: Block) -> bool:
        """One from outside the repository inherits its root module's providers, or has its own."""
        root = self._files.folders[self._trail[0]]
        inherits = any(("provider", name) in root for name in ("kubernetes", "kubectl", "helm"))
        return inherits or bool(re.search("kube|k8s|helm", written(module.body.get("source"))))

    def _resolve(self, steps: list[str]) -> Any:
        if steps[0] == "path":
            return follow({"module": f"/{self._trail[-1]}", "root": f"/{self._trail[0]}"}, steps[1:])
        if steps[0] not in ("var", "local", "module", "data"):
            steps = ["resource", *steps]
        length = 3 if steps[0] in ("resource", "data") else 2
        return follow(self._named(tuple(steps[:length])), steps[length:])

    def _named(self, address: tuple[str, ...]) -> Any:
        if address not in self._values:
            self._values[address] = UNKNOWN  # for a reference to itself
            self._values[address] = self._work_out(address)
        return self._values[address]

    def _work_out(self, address: tuple[str, ...]) -> Any:
        name = address[-1]
        if address[0] == "local":
            return self._scope.value(self._body("locals").get(name, UNKNOWN))
        if address[0] == "var":
            declared = self._scope.value(self._body("variable", name))
            if declared.get("sensitive"):
                return UNKNOWN
            return self._arguments.get(name, declared.get("default", UNKNOWN) if self._guess else UNKNOWN)
        if not (block := self._blocks.get(address)):
            return UNKNOWN
        found = {key: self._instance(block, scope.value(block.body)) for key, scope in self._repeats(block)}
        return found.get("", found)

    def _body(self, *address: str) -> dict[str, Any]:
        return self._blocks[address].body if address in self._blocks else {}

    def _repeats(self, block: Block) -> list[tuple[str, Scope]]:
        scope = self._scope
        if "for_each" in block.body:
            pairs = entries(scope.value(block.body["for_each"]))
            return [
                (to_text(key), scope.having({"each": {"key": key, "value": item}})) for key, item in pairs
            ]
        if "count" in block.body:
            count = scope.value(block.body["count"])
            indexes = range(count) if isinstance(count, int) and count <= _MOST_COUNTED else [UNKNOWN]
            # However many there are, the first is the one that others refer to.
            return [(str(n), scope.having({"count": {"index": index}})) for n, index in enumerate(indexes)]
        return [("", scope)]

    def _instance(self, block: Block, arguments: dict[str, Any]) -> Any:
        """What a reference to it gives."""
        if block.address[0] != "module":
            if isinstance(arguments.get("metadata"), dict):  # as JSON may spell the block
                arguments["metadata"] = [arguments["metadata"]]
            if block.address[1].startswith("kubernetes_namespace"):
                arguments["id"] = follow(arguments, ["metadata", "0", "name"])
            if block.address[1] == "terraform_data":
                arguments["output"] = follow(arguments, ["input"])
            return arguments
        folder = self._files.called(block)
        if folder is None or folder in self._trail:
            return UNKNOWN
        child = Module(self._files, [*self._trail, folder], arguments, guess=self._guess)
        self._children.append(child)
        outputs = (block for block in child._blocks.values() if block.address[0] == "output")
        return {output.address[-1]: child._scope.value(output.body.get("value")) for output in outputs}

    def _path(self, path: str) -> str:
        return _join(self._trail[0], path)

    def _fileset(self, folder: str, pattern: str) -> Any:
        prefix = f"{self._path(folder)}/".lstrip("/")
        below = [path.removeprefix(prefix) for path in self._files.paths if path.startswith(prefix)]
        found = glob.globfilter(below, pattern, flags=glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB)
        # With no match, the files are likely ones that git ignores.
        return {name: name for name in found} if found and is_known(pattern) else UNKNOWN

    def _templatefile(self, path: str, variables: Any) -> Any:
        scope = replace(self._scope, resolve=_NO_VARIABLES.resolve)
        names = variables if isinstance(variables, dict) else {}
        return scope.having(names).template(self._files.text(self._path(path)))


def made_in(files: Files, *, guess: bool) -> Iterator[tuple[Block, Made]]:
    for folder in files.roots():
        settings = _NO_VARIABLES.value(files.settings[folder]) if guess else {}
        yield from Module(files, [folder], settings, guess=guess).made()


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path).lstrip("/"))
    return "" if joined == "." else joined
