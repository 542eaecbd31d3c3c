"""`python -m talosmith.action STEP`."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from talosmith.action import caches, comment, jobs, log, programs
from talosmith.action.inputs import Inputs
from talosmith.cli.guard import run_guarded
from talosmith.model.errors import TalosmithError
from talosmith.programs import actions, catalog
from talosmith.programs.sources import charts_folder


def prepare() -> int:
    inputs = Inputs.from_environment()
    # A job may use the action several times, and each use keeps its own reports.
    state = Path(tempfile.mkdtemp(prefix="talosmith-", dir=os.environ["RUNNER_TEMP"]))
    inputs.save(state)
    actions.set_outputs(
        {
            "state": state,
            "may-save": "true" if inputs.cache and caches.may_save() else "false",
            "programs-folder": catalog.installed_folder().parent,
            "programs-key": caches.programs_key(programs.missing(inputs)),
            "charts-folder": charts_folder(),
            "charts-prefix": caches.charts_prefix(inputs),
        }
    )
    return 0


def install_programs() -> int:
    state = Path(os.environ["STATE"])
    programs.install(programs.missing(Inputs.load(state)), state)
    return 0


def run() -> int:
    state = Path(os.environ["STATE"])
    inputs = Inputs.load(state)
    outcome = jobs.review(inputs) if inputs.job == "review" else jobs.drift(inputs)
    markdown, json = state / "report.md", state / "report.json"
    markdown.write_text(outcome.markdown(comment.ROOM), "utf-8")
    json.write_text(outcome.json, "utf-8")
    actions.add_to_summary(outcome.markdown(actions.SUMMARY_BYTES))
    actions.set_outputs(
        {
            "result": outcome.result,
            "dangers": "" if outcome.dangers is None else outcome.dangers,
            "markdown": markdown,
            "json": json,
            "charts-key": caches.charts_key(inputs),
        }
    )
    return {"errors": 1, "incomplete": 2}.get(outcome.result, 0)


STEPS: dict[str, Callable[[], int]] = {
    "withdraw": comment.withdraw,
    "prepare": prepare,
    "programs": install_programs,
    "run": run,
    "comment": comment.write,
}


def main(step: str) -> int:
    def annotated(_: argparse.Namespace) -> int:
        try:
            return STEPS[step]()
        except TalosmithError as error:
            log.error(error)
            return 2

    return run_guarded(argparse.Namespace(run=annotated, debug=os.environ.get("RUNNER_DEBUG") == "1"))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
