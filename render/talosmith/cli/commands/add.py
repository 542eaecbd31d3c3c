"""Add a chart, a preset or a secret to the repository.

With --repo, NAME is the release name of a new chart. Without it, NAME is a
preset, or an existing chart or app that --secret adds a secret to. If the
command fails, it changes nothing.

It needs no cluster. It needs the age key only to change an encrypted file.

examples:
  talosmith add --list
  talosmith add cert-manager
  talosmith add web --repo oci://registry.example.com/charts --to deploy
  talosmith add grafana --secret adminPassword
"""

import argparse
import getpass
import sys
from collections.abc import Sequence
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model import progress
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import count

_MOST_SECRET_BYTES = 1 << 20


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("name", metavar="NAME", nargs="?", help="the name of a release or of a preset")
    what.add_argument("--list", action="store_true", help="list the presets")
    parser.add_argument("--repo", metavar="URL", help="the chart repository: https://... or oci://...")
    parser.add_argument("--chart", help="the chart's name in that repository (default: NAME)")
    parser.add_argument(
        "--version", help="the version to pin (default: the preset's, or the newest stable one)"
    )
    parser.add_argument("--namespace", help="the release's namespace (default: the preset's, or NAME)")
    parser.add_argument(
        "--to",
        choices=("bootstrap", "deploy"),
        help="the folder for the chart: Talos applies bootstrap (the default), and Argo CD applies deploy",
    )
    parser.add_argument(
        "--secret",
        metavar="KEY.PATH",
        action="append",
        default=[],
        help="read a value from the terminal or stdin, and encrypt it under this YAML key; may be repeated",
    )
    parser.add_argument(
        "--yes", action="store_true", help="add the presets that this one depends on, without asking"
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.commands.add import Request, add

    if args.list:
        return _list()
    request = Request(
        name=args.name,
        repository=args.repo,
        chart=args.chart,
        version=args.version,
        namespace=args.namespace,
        layer=args.to,
        secrets=args.secret,
    )
    with progress.task(f"adding {args.name}"):
        added = add(Path(args.start), options.sources(args), request, _User(args.yes))
    console.notes(added.notes)
    step = "set its values" if args.repo else "search the new files for REPLACE and example"
    lines = [*(f"added {each}" for each in added.what), *(f"{verb} {path}" for verb, path in added.files)]
    only_secrets = args.secret and not args.repo
    console.result(
        "\n".join([*lines, f"next: {'' if only_secrets else f'{step}, then '}run `talosmith check`"])
    )
    return 0


def _list() -> int:
    from talosmith.commands.add.presets import all_presets
    from talosmith.report.text import table

    rows = [
        (each.name, each.ref.version if each.ref else "-", each.layer, each.summary)
        for each in all_presets().values()
    ]
    console.result(table(("PRESET", "VERSION", "FOLDER", "WHAT IT IS"), rows))
    return 0


class _User:
    def __init__(self, yes: bool) -> None:
        self._yes = yes

    def agrees(self, question: str) -> bool:
        if self._yes:
            return True
        if not _has_terminal():
            raise TalosmithError(
                f"{question}, and there is no terminal to ask on", fix="pass --yes to add them too"
            )
        answer = console.ask(f"{question}. Add them too? [Y/n]")
        if not answer:
            raise KeyboardInterrupt
        return answer.strip().lower() in ("", "y", "yes")

    def secrets(self, questions: Sequence[str]) -> list[str]:
        try:
            with progress.paused():  # also for a pipe, since the program that feeds it may ask something
                typed = (getpass.getpass(f"{each}: ") for each in questions)
                answers = list(typed) if _has_terminal() else _piped(questions)
        except EOFError:
            raise KeyboardInterrupt from None
        except UnicodeError:
            raise TalosmithError("a secret is not UTF-8 text", fix="encode it with base64 first") from None
        for question, answer in zip(questions, answers, strict=True):
            if not answer:
                raise TalosmithError(f"the value for {question} is empty", fix="type it, or pipe it in")
        return answers


def _has_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def _piped(questions: Sequence[str]) -> list[str]:
    """One secret is all of stdin; several are a line each."""
    data = sys.stdin.buffer.read(_MOST_SECRET_BYTES + 1) if sys.stdin else b""
    if len(data) > _MOST_SECRET_BYTES:
        raise TalosmithError(
            "stdin has more than the 1 MiB that a Secret can hold", fix="pipe in only the secret"
        )
    text = data.decode("utf-8-sig")
    lines = [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")]
    if len(questions) == 1 and len(lines) > 1:
        return [text]  # a PEM file needs its last line break; a password from `echo` must lose it
    if len(lines) != len(questions):
        raise TalosmithError(
            f"stdin must give {count(len(questions), 'secret')}, one on each line",
            fix="give these, in this order:\n" + "\n".join(questions),
        )
    return lines
