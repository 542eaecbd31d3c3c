"""The inputs of action.yml."""

import argparse
import contextlib
import io
import json
import os
import shlex
from dataclasses import asdict, dataclass
from pathlib import Path

from talosmith.cli import build_parser
from talosmith.model.errors import TalosmithError
from talosmith.programs.sources import Sources
from talosmith.repo.layout import CLUSTER_FILES, is_cluster

_FILE = "inputs.json"
_ONLY_FOR = {"base": "review", "server": "drift", "audience": "drift", "selections": "drift"}


@dataclass(frozen=True, kw_only=True)
class Inputs:
    job: str
    checkout: str
    """An absolute path."""
    cluster: str
    """From `checkout`. Empty for a review of every cluster."""
    base: str
    server: str
    audience: str
    selections: str
    vendor: str
    offline: bool
    cache: bool

    @classmethod
    def from_environment(cls) -> "Inputs":
        job = _choice("job", "review", "drift")
        for name, its_job in _ONLY_FOR.items():
            if text(name) and job != its_job:
                raise TalosmithError(
                    f"the input `{name}` is not used by the job {job}",
                    fix=f"set `job: {its_job}`, or leave `{name}` out",
                )
        _boolean("comment")  # action.yml reads it, and would take a misspelling for false
        inputs = cls(
            job=job,
            checkout=str(Path(text("checkout")).absolute()),
            cluster=text("cluster") or ("." if job == "drift" else ""),
            base=text("base"),
            server=text("server"),
            audience=text("audience"),
            selections=text("selections"),
            vendor=text("vendor"),
            offline=_boolean("offline"),
            cache=_boolean("cache"),
        )
        inputs._check_folders()
        return inputs

    @classmethod
    def load(cls, folder: Path) -> "Inputs":
        return cls(**json.loads((folder / _FILE).read_text()))

    def save(self, folder: Path) -> None:
        (folder / _FILE).write_text(json.dumps(asdict(self)))

    @property
    def start(self) -> Path:
        return Path(self.checkout, self.cluster)

    def sources(self) -> Sources:
        return Sources(Path(self.checkout, self.vendor) if self.vendor else None, offline=self.offline)

    def drift_commands(self) -> list[tuple[str, argparse.Namespace]]:
        """Each line of `selections`, and what the command line makes of it."""
        named = {"--server": self.server, "--github-oidc": self.audience, "--vendor": self.vendor}
        shared = [f"{flag}={value}" for flag, value in named.items() if value]
        if self.offline:
            shared.append("--offline")
        lines = [line.strip() for line in self.selections.splitlines() if line.strip()]
        return [(line, self._parse(line, shared)) for line in lines or [""]]

    def _parse(self, line: str, shared: list[str]) -> argparse.Namespace:
        # argparse would quote the line as it is, and the runner reads commands from the log.
        with contextlib.suppress(SystemExit, ValueError), contextlib.redirect_stderr(io.StringIO()):
            words = ["-C", str(self.start), "drift", *shared, *shlex.split(line)]
            args = build_parser(["drift"]).parse_args(words)
            if args.print_rbac is None:
                return args
        raise TalosmithError(
            f"the line {line!r} of the input `selections` is not a selection",
            fix="give arguments of `talosmith drift`, such as `--stamps` or `cilium --only configmap`",
        )

    def _check_folders(self) -> None:
        if not Path(self.checkout).is_dir():
            raise TalosmithError(
                f"the input `checkout` names no folder: {self.checkout}",
                fix="run actions/checkout first, and give its `path` here",
            )
        # The command line would look in the folders above, and so take another cluster for a misspelt one.
        if self.cluster and not is_cluster(self.start):
            raise TalosmithError(
                f"there is no {CLUSTER_FILES[0]} in {self.start}",
                fix="run actions/checkout first, and set the input `cluster` to the folder with bootstrap/",
            )


def text(name: str) -> str:
    return os.environ[f"INPUT_{name.upper()}"].strip()


def _boolean(name: str) -> bool:
    return _choice(name, "true", "false") == "true"


def _choice(name: str, *choices: str) -> str:
    """Case is ignored, as it is in the conditions of action.yml."""
    value = os.environ[f"INPUT_{name.upper()}"]
    if value.lower() not in choices:
        raise TalosmithError(f"the input `{name}` is {value!r}", fix=f"set it to {' or '.join(choices)}")
    return value.lower()
