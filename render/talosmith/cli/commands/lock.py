"""Record the SHA-256 of every chart and external manifest.

It writes bootstrap/sources.lock. Other commands then refuse a chart or a
manifest whose content differs from its entry. An entry is never replaced:
to accept new content, delete its line and run this command again.

It needs no age key and no cluster.
"""

import argparse

from talosmith.cli import console, options
from talosmith.model import progress
from talosmith.model.findings import count


def configure(parser: argparse.ArgumentParser) -> None:
    """The command has no options of its own."""


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.lock import lock
    from talosmith.repo.layout import LOCK_FILE

    with progress.task("locking the sources"):
        locked = lock(options.repository(args), options.sources(args))
    console.notes(locked.notes)
    if locked.errors:
        for error in locked.errors:
            console.error(error)
        console.say(f"{LOCK_FILE} was not written")
        return 2
    lines = [*(f"added {name}" for name in locked.added), *(f"dropped {name}" for name in locked.dropped)]
    console.result("\n".join([*lines, f"{count(locked.total, 'source')} in {LOCK_FILE}"]))
    return 0
