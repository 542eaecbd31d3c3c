"""`demo`: a tour of a throwaway repository, through the same code as the real commands."""

import contextlib
import os
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

from talosmith.commands.diff import diff
from talosmith.commands.rehearse.talos import first_boot
from talosmith.commands.render import render
from talosmith.live.drift import Selection, drift
from talosmith.model.errors import ClusterError
from talosmith.model.findings import Report
from talosmith.model.versions import Version, spell
from talosmith.programs import age, catalog, git, helm, process, sandbox
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.report.summary import render_summary
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.versions import newest_shape
from talosmith.writing import scaffold
from talosmith.writing.create import refuse_existing

REPOSITORY, CHARTS, KEY = "cluster", "charts", "age-key.txt"
"""What a demo's folder holds."""

_DATA = Path(__file__).parent.parent / "demo"
_VALUES = "bootstrap/greeter-values.sops.yaml"
_TALOS = Version(1, 12, 0)
_PINNED, _NEWER = "1.0.0", "1.1.0"


@dataclass(frozen=True)
class Step:
    title: str
    command: str | None = None
    output: str | Report = ""


def steps(folder: Path, *, keep_key: bool) -> Generator[Step, None, None]:
    """Each step runs when it is asked for. Without `keep_key`, the age key is only ever in memory."""
    for program in ("helm", "sops", "talosctl"):
        catalog.require(program)
    refuse_existing(folder, [REPOSITORY, CHARTS, KEY])
    key, root = age.generate(), folder / REPOSITORY
    _set_up(folder, key, keep_key)
    sources = Sources(folder / CHARTS, offline=True)
    text = (root / _VALUES).read_text("utf-8")
    yield Step(
        "A chart is one file: a pin, then values. Only the secret is encrypted.",
        f"head -4 {_VALUES}",
        _head(text),
    )

    with _key_at_hand(key):
        output = render(Repository.open(root), sources)
    lines = len(output.files["cp1.yaml"].splitlines())
    summary = f"{render_summary(output.components, [])}\ncp1.yaml: {lines} lines, validated by talosctl"
    yield Step(
        "With the key: sops, helm and talosctl make the machine config.", "talosmith render OUT", summary
    )

    if catalog.find("git"):
        git.commit_all(root, "Start the demo")
        (root / _VALUES).write_text(text.replace(f"version: {_PINNED}", f"version: {_NEWER}"), "utf-8")
        report = diff(Repository.open(root), sources)
        (root / _VALUES).write_text(text, "utf-8")
        yield Step(
            f"With no key: what Renovate's bump of that pin to {_NEWER} would do.", "talosmith diff", report
        )

    if all(map(catalog.find, sandbox.PROGRAMS)):
        yield from _drift_steps(Snapshot(Repository.open(root), sources))
    else:
        yield Step("The drift steps need etcd and kube-apiserver, which `talosmith tools` does not find.")


def _set_up(folder: Path, key: age.AgeKey, keep_key: bool) -> None:
    found = process.version_of("talosctl")
    variables = {
        "recipient": key.recipient,
        "config_version": spell(newest_shape(_TALOS, found or _TALOS)),
    }
    files = scaffold.new_repository(scaffold.read_templates(_DATA / "repository"), variables)
    scaffold.create(folder / REPOSITORY, files, scaffold.NewKey(key, folder / KEY) if keep_key else None)
    process.parallel(
        lambda version: helm.package(_DATA / "chart", version, folder / CHARTS), (_PINNED, _NEWER)
    )


def _drift_steps(snapshot: Snapshot) -> Iterator[Step]:
    with sandbox.api_server() as server:
        first_boot(server.api, snapshot.rendering().objects, snapshot.repository.talos)
        title = "With no key: a temporary API server, loaded as Talos would load it, matches git."
        yield Step(title, "talosmith drift", drift(snapshot, server.api, Selection(show_live=True)))
        path = "/api/v1/namespaces/greeter/configmaps/greeter?fieldManager=kubectl-edit"
        edit = {"data": {"debug": "true"}}
        response = server.api.request("PATCH", path, edit, content_type="application/merge-patch+json")
        if not response.ok:
            raise ClusterError(f"the temporary API server refused an edit: {response.message}")
        yield Step(
            "Then one key of the ConfigMap is edited by hand.",
            "talosmith drift",
            drift(snapshot, server.api, Selection(show_live=True)),
        )


def _head(text: str) -> str:
    return "\n".join(line if len(line) < 90 else f"{line[:60]}...]" for line in text.split("\n")[:4])


@contextlib.contextmanager
def _key_at_hand(key: age.AgeKey) -> Iterator[None]:
    before = os.environ.get("SOPS_AGE_KEY")
    os.environ["SOPS_AGE_KEY"] = key.secret
    try:
        yield
    finally:
        del os.environ["SOPS_AGE_KEY"]
        os.environ.update({} if before is None else {"SOPS_AGE_KEY": before})
