"""Every root module is read twice: for what is certain, and for what the variables' defaults give."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from talosmith.model.errors import location
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.programs import git
from talosmith.repo.files import top_folder
from talosmith.snapshot.terraform.resources import might_make
from talosmith.snapshot.terraform.values import is_known, may_be

_CONFIGURATION = re.compile(r"(.*)\.(tf|tofu)(\.json)?")


@dataclass(frozen=True)
class Terraform:
    objects: Sequence[KubeObject] = ()
    """They hold no values. Any part of a name or a key may be unknown."""
    additions: Sequence[KubeObject] = ()
    """Keys for objects that may be made elsewhere, and whatever could not be read."""
    guesses: Sequence[KubeObject] = ()
    """Those whose names rest on a variable's default, which may be overridden."""
    unnamed: Sequence[KubeObject] = ()
    """What the note is about: even with the defaults, their names are unknown."""
    findings: Sequence[Finding] = ()

    @property
    def writes_to_a_cluster(self) -> bool:
        return bool(self.objects or self.additions)

    @property
    def namespaces(self) -> list[KubeObject]:
        """Those with a name."""
        named = (made for made in (*self.guesses, *self.objects) if is_known(made.id.name))
        return list({made.id: made for made in named if made.id.is_namespace}.values())

    def may_make_namespace(self, name: str, *, noted: bool = False) -> bool:
        """With `noted`, only by what the note is about."""
        candidates = self.unnamed if noted else (*self.objects, *self.additions)
        return any(made.id.is_namespace and may_be(made.id.name, name) for made in candidates)


def read_terraform(root: Path) -> Terraform:
    top = top_folder(root)
    listed = git.files(top) or [os.path.normpath(path) for path in git.walk(top, ".")]
    paths = [path for path in listed if ".terraform" not in path.split("/")]
    # OpenTofu reads a .tofu file in place of the .tf file of that name.
    matches = filter(None, map(_CONFIGURATION.fullmatch, paths))
    chosen = {(match[1], match[3]): match[0] for match in matches if (top / match[0]).is_file()}
    if not chosen:
        return Terraform()
    from talosmith.snapshot.terraform.modules import Files, made_in

    def shown(path: str) -> str:
        return os.path.relpath(top / path, root.resolve())

    files = Files(top, paths, list(chosen.values()))
    unnamed: list[KubeObject] = []
    guesses, unread = [], {}
    for path, (error, text) in files.broken.items():
        unnamed += (KubeObject(made.body, shown(path), error.line) for made in might_make(text))
        unread[shown(path), error.line] = error.message
    objects: list[KubeObject] = []
    additions = list(unnamed)
    for block, made in made_in(files, guess=False):
        found = KubeObject(made.body, shown(block.file), block.line)
        (additions if made.only_adds_keys else objects).append(found)
    certain = {found.id for found in (*objects, *additions)}
    for block, made in made_in(files, guess=True):
        found = KubeObject(made.body, shown(block.file), block.line)
        if made.lacks_a_name:
            unnamed.append(found)
            what = ".".join(block.address).removeprefix("resource.")
            unread[found.file, found.line] = f"talosmith cannot work out the name of what {what} creates"
        elif is_known(*found.id) and found.id not in certain:
            guesses.append(found)
    return Terraform(objects, additions, guesses, unnamed, _note(unread))


def _note(unread: dict[tuple[str, int | None], str]) -> list[Finding]:
    if not unread:
        return []
    (file, line), message = next(iter(unread.items()))
    lines = [f"{location(*place)}: {reason}" for place, reason in unread.items()]
    if len(lines) > 1:
        message = "talosmith cannot work out some of what Terraform creates"
    note = Finding(
        rule="unread",
        severity="note",
        message=f"{message}, so whatever it might create is assumed to exist",
        file=file,
        line=line,
        detail="\n".join(lines) if len(lines) > 1 else None,
        fix="talosmith reads literal names and namespaces, in files that `terraform validate` accepts",
    )
    return [note]
