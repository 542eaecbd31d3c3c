"""Which programs a job needs and the runner lacks."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from talosmith.action.inputs import Inputs
from talosmith.cli import build_parser
from talosmith.model.errors import TalosmithError
from talosmith.model.versions import Version
from talosmith.programs import catalog, process, talosctl
from talosmith.repo.repository import Repository
from talosmith.snapshot.clusters import Clusters


class Need(NamedTuple):
    program: str
    talos: Version | None = None
    """For talosctl, the Talos pin that it has to match."""


def missing(inputs: Inputs) -> list[Need]:
    needs = _for_review(inputs) if inputs.job == "review" else _for_drift(inputs)
    return [need for need in dict.fromkeys(needs) if not _is_available(need)]


def install(needs: Sequence[Need], folder: Path) -> None:
    """Run `talosmith tools install` in `folder`, which is outside the checkout and so has no pins."""
    for talos in dict.fromkeys(need.talos for need in needs):
        names = [need.program for need in needs if need.talos == talos]
        words = ["-C", str(folder), "tools", "install", *names, *([f"--talos={talos}"] if talos else [])]
        args = build_parser(["tools"]).parse_args(words)
        if args.run(args):
            raise TalosmithError(
                f"`talosmith tools install {' '.join(names)}` failed",
                fix="see this step's log for the cause, or put the programs on PATH in an earlier step",
            )


def _for_review(inputs: Inputs) -> Iterator[Need]:
    yield from (Need("helm"), Need("kustomize"))
    pins = {repository.talos.series: repository.talos for repository in _repositories(inputs)}
    # The one that is installed last also serves a base revision with an older pin, so it is the newest.
    yield from (Need("talosctl", pins[minor]) for minor in sorted(pins))


def _for_drift(inputs: Inputs) -> Iterator[Need]:
    charts = [chart for repository in _repositories(inputs) for chart in repository.cluster.charts.values()]
    for _, args in inputs.drift_commands():
        if not args.stamps:
            yield Need("helm")
            if args.apps is not None or any(chart.patches for chart in charts):
                yield Need("kustomize")
        if args.secrets:
            yield Need("sops")
        if args.github_oidc is None and args.token_file is None:
            yield Need("kubectl")


def _repositories(inputs: Inputs) -> Iterator[Repository]:
    """A cluster that cannot be read is left out. The job's report says what is wrong with it."""
    roots = [inputs.start]
    if not inputs.cluster:
        with contextlib.suppress(TalosmithError):
            clusters = Clusters.find(inputs.start)
            roots = [clusters.top / folder for folder in clusters.names]
    for root in roots:
        with contextlib.suppress(TalosmithError):
            yield Repository.open(root)


def _is_available(need: Need) -> bool:
    if not catalog.find(need.program):
        return False
    if need.talos is None:
        return True
    found = process.version_of(talosctl.program(need.talos.series))
    return found is not None and found.series == need.talos.series
