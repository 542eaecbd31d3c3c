"""`init`: the reference cluster, written for a user."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from talosmith.model import yaml
from talosmith.model.errors import InputError, ProgramError, TalosmithError
from talosmith.model.versions import Version
from talosmith.programs import age, talosctl
from talosmith.repo.cluster_file import ClusterFile
from talosmith.repo.files import SourceFile
from talosmith.repo.layout import BUNDLE_FILE, CA_FILE
from talosmith.writing.create import refuse_existing
from talosmith.writing.reference import reference_at
from talosmith.writing.scaffold import (
    DEFAULT_REPOSITORY,
    SCAFFOLD,
    Created,
    check_recipient,
    create,
    new_key,
    new_repository,
    place_in,
    read_templates,
)

_REPOSITORY = re.compile(r"[A-Za-z0-9][\w.-]*/[\w.-]+", re.ASCII)
_ACTION = re.compile(rf"{_REPOSITORY.pattern}@\w[\w./-]*", re.ASCII)


def init(
    root: Path,
    *,
    name: str,
    endpoint: str,
    recipient: str | None = None,
    key_file: Path | None = None,
    repository: str = DEFAULT_REPOSITORY,
    action: str | None = None,
    talos: Version | None = None,
) -> Created:
    _check_arguments(name, endpoint, recipient, repository)
    uses = None if action is None else _uses(action)
    templates = reference_at(talos) if talos else read_templates(SCAFFOLD)
    refuse_existing(root, [*templates, BUNDLE_FILE, CA_FILE])
    key = None if recipient else new_key(root, name, key_file)
    cluster_key = age.generate()
    variables = {
        "name": name,
        "endpoint": endpoint,
        "address": urlsplit(endpoint).hostname,
        "repository": repository,
        "action": uses,
        "place": place_in(repository, root),
        "operator_recipient": key.key.recipient if key else recipient,
        "cluster_recipient": cluster_key.recipient,
        "cluster_key": cluster_key.secret,
    }
    files = new_repository(templates, variables)
    return create(root, files, key)


def not_validated(talos: Version) -> ProgramError | None:
    """Why no talosctl here can read a new repository at that Talos."""
    try:
        talosctl.require(talos.series)
    except ProgramError as error:
        return error
    return None


def _uses(action: str) -> str:
    """The action as a workflow's `uses` names it."""
    if not _ACTION.fullmatch(action):
        raise TalosmithError(
            f"--action {action!r} does not name an action", fix="write it as OWNER/talosmith@COMMIT"
        )
    if re.search("@[0-9a-f]{7,39}$", action):
        raise TalosmithError(
            f"--action {action!r} has a shortened commit, which GitHub does not accept",
            fix="give all 40 characters of the commit",
        )
    # Renovate bumps a commit only if a comment names the branch to follow.
    return f"{action} # main" if re.search("@[0-9a-f]{40}$", action) else action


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
    check_recipient(recipient)
    if not _REPOSITORY.fullmatch(repository):
        raise TalosmithError(f"--github {repository!r} is not a repository", fix="write it as OWNER/NAME")
