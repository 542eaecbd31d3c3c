"""`init`: the reference cluster, written for a user."""

import base64
import os
import re
import secrets
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from talosmith.model import yaml
from talosmith.model.errors import InputError, TalosmithError
from talosmith.pipeline import jinja
from talosmith.pipeline.create import create_files, refuse_existing
from talosmith.programs import age, process, sops, talosctl
from talosmith.programs.cache import write_whole
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import SourceFile
from talosmith.repo.layout import BUNDLE_FILE, CA_FILE, CLUSTER_FILES

SCAFFOLD = Path(__file__).parent.parent / "scaffold"
DEFAULT_REPOSITORY = "example/cluster"

_RECIPIENTS = re.compile(r"age1[0-9a-z]{20,}(,age1[0-9a-z]{20,})*")
_REPOSITORY = re.compile(r"[A-Za-z0-9][\w.-]*/[\w.-]+", re.ASCII)


@dataclass(frozen=True)
class Created:
    files: list[str]
    key_file: Path | None
    """Where the new age key is, if one was made."""


def init(
    root: Path,
    *,
    name: str,
    endpoint: str,
    recipient: str | None = None,
    key_file: Path | None = None,
    repository: str = DEFAULT_REPOSITORY,
) -> Created:
    _check_arguments(name, endpoint, recipient, repository)
    templates = read_templates(SCAFFOLD)
    refuse_existing(root, [*templates, BUNDLE_FILE, CA_FILE])
    key = None if recipient else age.generate()
    key_file = _key_place(root, name, key_file) if key else None
    cluster_key = age.generate()
    variables = {
        "name": name,
        "endpoint": endpoint,
        "address": urlsplit(endpoint).hostname,
        "repository": repository,
        "operator_recipient": key.recipient if key else recipient,
        "cluster_recipient": cluster_key.recipient,
        "cluster_key": cluster_key.secret,
    }
    files = new_repository(templates, variables)
    if key and key_file:
        key_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_whole(key_file, key.file_text.encode(), 0o600)
    try:
        create_files(root, files)
    except BaseException:
        if key_file:
            key_file.unlink()  # it opens nothing
        raise
    return Created(sorted(files), key_file)


def read_templates(folder: Path) -> dict[str, str]:
    """By the path of the file that each one gives."""
    found = sorted(folder.rglob("*.j2"))
    return {
        each.relative_to(folder).as_posix().removesuffix(".j2"): each.read_text("utf-8") for each in found
    }


def new_repository(templates: Mapping[str, str], variables: Mapping[str, Any]) -> dict[str, str]:
    """The templates filled in, with a new secrets bundle and its CA, and every `*.sops.yaml` encrypted."""
    variables = {**variables, "random_secret": lambda length: secrets.token_urlsafe(length)[:length]}
    files = {path: jinja.expand(text, variables, path, scaffold=True) for path, text in templates.items()}
    config_version = ClusterFile(SourceFile(CLUSTER_FILES[0], files[CLUSTER_FILES[0]])).cluster.config_version
    assert config_version, "every scaffold sets configVersion"
    files[BUNDLE_FILE] = talosctl.generate_secrets(config_version)
    files[CA_FILE] = base64.b64decode(
        yaml.load(files[BUNDLE_FILE], BUNDLE_FILE)["certs"]["k8s"]["crt"]
    ).decode()
    secret = [path for path in files if SourceFile(path, "").is_sops]
    with tempfile.TemporaryDirectory(prefix="talosmith-") as folder:
        Path(folder, ".sops.yaml").write_text(files[".sops.yaml"], "utf-8")  # only the rules: no secret
        encrypted = process.parallel(lambda path: sops.encrypt(files[path], path, Path(folder)), secret)
    return files | dict(zip(secret, encrypted, strict=True))


def _check_arguments(name: str, endpoint: str, recipient: str | None, repository: str) -> None:
    try:
        ClusterFile(SourceFile("", yaml.dump({"name": name, "endpoint": endpoint})))
        has_port = urlsplit(endpoint).port
    except InputError as error:
        raise TalosmithError(f"--{error.message}", fix="correct the option") from None
    except ValueError:
        has_port = None
    if not has_port:
        raise TalosmithError("--endpoint needs a host and a port", fix="write it as https://192.0.2.10:6443")
    if recipient is not None and not _RECIPIENTS.fullmatch(recipient):
        # Not quoted: it may be the private key, given by mistake.
        raise TalosmithError(
            "--age is not an age recipient", fix="give the public key, which starts with age1"
        )
    if not _REPOSITORY.fullmatch(repository):
        raise TalosmithError(f"--github {repository!r} is not a repository", fix="write it as OWNER/NAME")


def _key_place(root: Path, name: str, chosen: Path | None) -> Path:
    config = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")
    # sops finds keys.txt by itself. One that is there is the user's, and is left alone.
    usual = [config / "sops" / "age" / "keys.txt", config / "sops" / "age" / f"{name}.txt"]
    place = (chosen or next((each for each in usual if not each.exists()), usual[-1])).absolute()
    if place.resolve().is_relative_to(root.resolve()):
        raise TalosmithError(
            f"the new key {place} would be inside the repository",
            fix="pass --key-file with a path outside it",
        )
    if os.path.lexists(place):
        raise TalosmithError(
            f"{place} exists, and a key is never overwritten",
            fix=f"to use that key, pass `--age $(age-keygen -y {place})`; for a new one, pass --key-file",
        )
    return place
