"""The Python API. Import its names from `talosmith`."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Literal

from talosmith.commands import drift as drift_command
from talosmith.commands import render as render_command
from talosmith.live.connect import connect
from talosmith.live.drift import Selection
from talosmith.model.access import Access
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Report
from talosmith.model.objects import Target
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.secrets import Decrypted
from talosmith.snapshot.snapshot import Snapshot

__all__ = ["Finding", "Rendered", "Report", "TalosmithError", "drift", "render"]

_Path = str | PathLike[str]


class Rendered:
    """What `render` gives. It is held in memory, secrets and all, until `write` is called."""

    def __init__(self, output: render_command.Output, repository: Repository) -> None:
        self._output = output
        self._repository = repository

    @property
    def files(self) -> Mapping[str, str]:
        """Each file's text, by name."""
        return self._output.files

    @property
    def notes(self) -> tuple[Finding, ...]:
        """Warnings, and what was left out."""
        return tuple(self._output.notes)

    def write(self, folder: _Path) -> list[Path]:
        """As `talosmith render OUT` does: all files or none, private, and hidden from git."""
        return render_command.write(self._output, Path(folder), self._repository)


def render(
    repository: _Path = ".",
    *,
    keyless: bool = False,
    form: Literal["config", "patch", "manifests"] = "config",
    node: str | None = None,
    vendor: _Path | None = None,
    offline: bool = False,
) -> Rendered:
    """`talosmith render`, for the repository that holds a folder. `form` is its `--as`."""
    if form not in ("config", "patch", "manifests"):
        raise TalosmithError(f"there is no form {form!r}", fix="choose config, patch or manifests")
    opened = Repository.open(Path(repository))
    sources = Sources(_path(vendor), offline=offline)
    return Rendered(render_command.render(opened, sources, keyless=keyless, form=form, node=node), opened)


def drift(
    repository: _Path = ".",
    *,
    components: str | Iterable[str] = (),
    only: str | Iterable[str] = (),
    secrets: bool = False,
    kubeconfig: _Path | None = None,
    context: str | None = None,
    server: str | None = None,
    ca: _Path | None = None,
    token: str | None = None,
    github_oidc: str | None = None,
    vendor: _Path | None = None,
    offline: bool = False,
    stamps: bool = False,
    apps: bool | str | Iterable[str] = False,
) -> Report:
    """`talosmith drift`. Drift is in the report; an error means that nothing could be compared.

    `apps` is True for all of Argo CD's apps, or some names.
    """
    opened = Repository.open(Path(repository))
    access = Access(
        kubeconfig=_path(kubeconfig),
        context=context,
        server=server,
        ca=_path(ca),
        token=token,
        github_oidc=github_oidc,
    )
    snapshot = Snapshot(opened, Sources(_path(vendor), offline=offline), Decrypted() if secrets else None)
    named = None if apps is False else () if apps is True else _several(apps)
    selection = Selection(
        _several(components), tuple(map(Target, _several(only))), secrets, stamps, show_live=True, apps=named
    )
    return drift_command.drift(snapshot, connect(access, opened), selection)


def _path(path: _Path | None) -> Path | None:
    return None if path is None else Path(path)


def _several(names: str | Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
