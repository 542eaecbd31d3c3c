"""New files for a repository, made from templates, and the age key that decrypts them."""

import base64
import os
import re
import secrets
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import TalosmithError
from talosmith.programs import age, process, sops, talosctl
from talosmith.programs.cache import write_whole
from talosmith.programs.workers import uninterrupted
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import SourceFile, is_inside
from talosmith.repo.layout import BUNDLE_FILE, CA_FILE, CLUSTER_FILES
from talosmith.snapshot import jinja
from talosmith.writing.create import create_files

SCAFFOLD = Path(__file__).parent.parent / "scaffold"


DEFAULT_REPOSITORY = "example/cluster"


_RECIPIENTS = re.compile(r"age1[0-9a-z]{20,}(,age1[0-9a-z]{20,})*")


@dataclass(frozen=True)
class Created:
    files: list[str]
    key_file: Path | None
    """Where the new age key is, if one was made."""


@dataclass(frozen=True)
class NewKey:
    key: age.AgeKey
    file: Path
    """Where it will be."""


def new_key(root: Path, name: str, chosen: Path | None) -> NewKey:
    return NewKey(age.generate(), _key_place(root, name, chosen))


def create(root: Path, files: Mapping[str, str], key: NewKey | None) -> Created:
    """Write the files, and the key that opens them."""

    def write() -> None:
        if key:
            key.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_whole(key.file, key.key.file_text.encode(), 0o600)
        try:
            create_files(root, files)
        except BaseException:
            if key:
                key.file.unlink()  # it opens nothing
            raise

    uninterrupted(write)
    return Created(sorted(files), key.file if key else None)


def read_templates(folder: Path) -> dict[str, str]:
    """By the path of the file that each one gives."""
    found = sorted(folder.rglob("*.j2"))
    return {
        each.relative_to(folder).as_posix().removesuffix(".j2"): each.read_text("utf-8") for each in found
    }


def place_in(repository: str, root: Path) -> str:
    """What comes before the cluster's paths for Argo CD: `clusters/prod/` in a clone of that repository."""
    from talosmith.snapshot.argo.tree import Tree

    tree = Tree(root)
    tree.learn([])
    is_below = tree.root != tree.top and tree.is_ours(f"https://github.com/{repository}")
    return f"{tree.from_top('.')}/" if is_below else ""


def fill_in(template: str, path: str, variables: Mapping[str, Any]) -> str:
    variables = {
        "place": "",
        **variables,
        "random_secret": lambda length: secrets.token_urlsafe(length)[:length],
    }
    return jinja.expand(SourceFile(path, template), variables, scaffold=True).text


def cluster_text(value: Mapping[str, Any]) -> str:
    """A cluster.yaml with the keys that have a value, and a blank line before each block."""
    return re.sub(r"\n(?=\w+:\n)", "\n\n", yaml.dump({key: item for key, item in value.items() if item}))


def pin_header(versions: Mapping[str, str], schematic: str | None) -> str:
    """The top of talos.yaml. `versions` are by the name of a GitHub repository."""
    pairs = (
        f"# renovate: datasource=github-releases depName={name}\n# version: {version}\n"
        for name, version in versions.items()
    )
    return "".join(pairs) + (f"# schematic: {schematic}\n" if schematic else "")


def ca_certificate(bundle: str) -> str:
    return base64.b64decode(yaml.load(bundle, BUNDLE_FILE)["certs"]["k8s"]["crt"]).decode()


def new_repository(templates: Mapping[str, str], variables: Mapping[str, Any]) -> dict[str, str]:
    """The templates filled in, with a new secrets bundle and its CA, and every `*.sops.yaml` encrypted."""
    files = {path: fill_in(text, path, variables) for path, text in templates.items()}
    config_version = ClusterFile(SourceFile(CLUSTER_FILES[0], files[CLUSTER_FILES[0]])).cluster.config_version
    assert config_version, "every scaffold sets configVersion"
    files[BUNDLE_FILE] = talosctl.generate_secrets(config_version)
    files[CA_FILE] = ca_certificate(files[BUNDLE_FILE])
    secret = [path for path in files if SourceFile(path, "").is_sops]
    encrypted = process.parallel(lambda path: sops.encrypt_by(files[path], path, files[".sops.yaml"]), secret)
    return files | dict(zip(secret, encrypted, strict=True))


def check_recipient(recipient: str | None) -> None:
    if recipient is not None and not _RECIPIENTS.fullmatch(recipient):
        # Not quoted: it may be the private key, given by mistake.
        raise TalosmithError(
            "--age is not an age recipient", fix="give the public key, which starts with age1"
        )


def _key_place(root: Path, name: str, chosen: Path | None) -> Path:
    # sops finds keys.txt by itself. One that is there is the user's, and is left alone.
    usual = [age.usual_key_file(), age.usual_key_file().with_name(f"{name}.txt")]
    place = (chosen or next((each for each in usual if not each.exists()), usual[-1])).absolute()
    if is_inside(place, root):
        raise TalosmithError(
            f"the new age key {place} would be inside the repository",
            fix="pass --key-file with a path outside it",
        )
    if os.path.lexists(place):
        raise TalosmithError(
            f"{place} exists, and an age key is never overwritten",
            fix=f"to use that key, pass `--age $(age-keygen -y {shlex.quote(str(place))})`; "
            "for a new one, pass --key-file",
        )
    return place
