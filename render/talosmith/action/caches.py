"""The keys of GitHub's cache. They hold digests, and so no text from a pull request."""

import hashlib
import os
import time
from collections.abc import Iterable, Sequence

from talosmith import __version__
from talosmith.action.inputs import Inputs
from talosmith.action.programs import Need
from talosmith.programs.sources import charts_folder

# What `pull_request` saves is seen by that pull request alone. `pull_request_target`, `workflow_run` and
# `issue_comment` can also read a stranger's files, but would save for the default branch and so for everyone.
_SAVING_EVENTS = ("pull_request", "merge_group", "push", "schedule", "workflow_dispatch")


def may_save() -> bool:
    return os.environ["GITHUB_EVENT_NAME"] in _SAVING_EVENTS


def programs_key(needs: Sequence[Need]) -> str:
    """Empty if nothing has to be installed."""
    platform = f"{os.environ['RUNNER_OS']}-{os.environ['RUNNER_ARCH']}"
    names = [f"{need.program} {need.talos and need.talos.series}" for need in needs]
    return f"talosmith-programs-{platform}-{_month()}-{_digest([__version__, *names])}" if needs else ""


def charts_prefix(inputs: Inputs) -> str:
    """A run starts from the newest entry with this prefix."""
    return f"talosmith-charts-{_month()}-{_digest([inputs.job, inputs.cluster, inputs.selections])}-"


def charts_key(inputs: Inputs) -> str:
    """The same for the same charts, so that an entry is saved only after a download. Empty for none."""
    charts = sorted(str(path) for path in charts_folder().glob("*/*.tgz"))
    return charts_prefix(inputs) + _digest(charts) if charts else ""


def _month() -> str:
    """An entry in use never expires. A new key each month brings new programs and drops old charts."""
    return time.strftime("%Y-%m", time.gmtime())


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256(ascii(list(words)).encode()).hexdigest()[:16]
