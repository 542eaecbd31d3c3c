"""Start a repository for a new cluster or for an existing one.

With --name and --endpoint, it writes the reference cluster with your names
and new secrets. With --from-config, it adopts a running cluster from its
machine config. With --from, it imports a talhelper or topf repository.

It never overwrites a file, and does not contact a cluster. It creates an age
key if the repository needs one and you do not pass --age.

examples:
  talosmith init home --name home --endpoint https://192.0.2.10:6443
  talosmith init --from-config controlplane.yaml
  talosmith init --from talconfig.yaml --compare clusterconfig

exit codes:
  0  The repository was written.
  1  It was written, but it differs from the cluster that it adopts or imports.
  2  Nothing was written.
"""

import argparse
import shlex
import sys
from pathlib import Path

from talosmith.cli import console, options
from talosmith.model import progress
from talosmith.model.errors import TalosmithError
from talosmith.model.versions import Version


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="DIR", nargs="?", help="the folder to write to (default: the current folder)"
    )
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument(
        "--from",
        dest="from_file",
        metavar="FILE",
        type=Path,
        help="import this talconfig.yaml or topf.yaml; DIR defaults to its folder",
    )
    origin.add_argument(
        "--from-config",
        metavar="FILE",
        action="append",
        help="adopt the cluster that runs this machine config; repeat it for more nodes, "
        "or pass - to read stdin",
    )
    parser.add_argument("--name", help="the cluster's name")
    parser.add_argument(
        "--endpoint", metavar="URL", help="the address of the Kubernetes API, such as https://192.0.2.10:6443"
    )
    parser.add_argument(
        "--talos",
        metavar="VERSION",
        help="the Talos version to pin, such as v1.14.0; it decides the config shape of the patches",
    )
    key = parser.add_mutually_exclusive_group()
    key.add_argument(
        "--age", metavar="RECIPIENT", help="encrypt to this age public key instead of creating a new age key"
    )
    key.add_argument(
        "--key-file",
        metavar="FILE",
        type=Path,
        help="where to write the new age key (default: where sops looks for it)",
    )
    parser.add_argument(
        "--github",
        metavar="OWNER/NAME",
        help="the GitHub repository that Argo CD reads and the API server trusts",
    )
    parser.add_argument(
        "--action",
        metavar="OWNER/NAME@REF",
        help="where the workflows find talosmith's GitHub Action (default: the variable TALOSMITH_ACTION)",
    )
    importing = parser.add_argument_group("with --from")
    importing.add_argument(
        "--compare",
        metavar="FOLDER",
        type=Path,
        help="compare each node's config with the old tool's output in FOLDER; "
        "this also works after an import",
    )
    importing.add_argument(
        "--secret-file",
        metavar="FILE",
        help="the secrets bundle, if it is not in the usual file; pass - to read stdin",
    )
    importing.add_argument(
        "--env-file",
        metavar="FILE",
        type=Path,
        action="append",
        help="read talhelper's variables from FILE instead of talenv.yaml and talenv.sops.yaml; "
        "may be repeated",
    )


def run(args: argparse.Namespace) -> int:
    if args.talos is not None and (args.from_file or args.from_config):
        raise TalosmithError(
            "--talos is for a new cluster; an existing one keeps its Talos version", fix="leave it out"
        )
    if args.from_file:
        return _import(args)
    for option in ("compare", "secret_file", "env_file"):
        if getattr(args, option):
            raise TalosmithError(
                f"--{option.replace('_', '-')} is for an import", fix="add `--from FILE`, or leave it out"
            )
    return _new(args) if args.from_config is None else _adopt(args)


def _new(args: argparse.Namespace) -> int:
    from talosmith.commands.init import init, not_validated
    from talosmith.writing.scaffold import DEFAULT_REPOSITORY

    if not args.name or not args.endpoint:
        raise TalosmithError(
            "a new repository needs --name and --endpoint",
            fix="add them, as in `--name home --endpoint https://192.0.2.10:6443`; "
            "for an existing cluster, see `talosmith init --help`",
        )
    talos = Version.parse(args.talos or "")
    if args.talos is not None and not talos:
        raise TalosmithError(f"--talos {args.talos!r} is not a version", fix="write it in full, as v1.14.0")
    root = Path(args.folder or args.start)
    with progress.task("creating keys and secrets"):
        created = init(
            root,
            name=args.name,
            endpoint=args.endpoint,
            recipient=args.age,
            key_file=args.key_file,
            repository=args.github or DEFAULT_REPOSITORY,
            action=args.action,
            talos=talos,
        )
    lines = [f"wrote {len(created.files)} files to {root}", *_about_key(created.key_file)]
    if talos and (error := not_validated(talos)):
        lines.append(f"not validated: the Talos patches, since {error.message}")
        lines.append(
            "  `render` and `apply` need a newer one: run `talosmith tools install` in the new folder"
        )
    if not args.action:
        lines.append("the GitHub workflows need to know where your copy of talosmith is:")
        lines.append("  set the repository variable TALOSMITH_ACTION to OWNER/talosmith@COMMIT")
    placeholders = (
        "REPLACE and example.com" if args.github else f"REPLACE, example.com and {DEFAULT_REPOSITORY}"
    )
    lines.append(f"next: search the files for {placeholders}, then run `talosmith check`")
    console.result("\n".join([*lines, "  and `talosmith lock`, which records the SHA-256 of each chart"]))
    return 0


def _adopt(args: argparse.Namespace) -> int:
    from talosmith.commands.adopt import adopt, enclosing_root, read_running

    for option in ("name", "endpoint", "github", "action"):
        if getattr(args, option):
            raise TalosmithError(
                f"--{option} is for a new cluster, and --from-config takes everything from the config",
                fix="leave one of them out",
            )
    if {"-", "/dev/stdin"}.intersection(args.from_config) and (sys.stdin is None or sys.stdin.isatty()):
        raise TalosmithError(
            "nothing is piped in", fix="put `talosctl get machineconfig v1alpha1 -o yaml |` in front"
        )
    configs = read_running(args.from_config)
    with progress.task("deriving the repository"):
        created, report = adopt(
            Path(args.folder) if args.folder else enclosing_root(Path(args.start)),
            configs,
            options.sources(args),
            recipient=args.age,
            key_file=args.key_file,
        )
    lines = [f"wrote {path}" for path in created.files] or ["no file was missing, so none was written"]
    console.result("\n".join([*lines, *_about_key(created.key_file), ""]))
    return console.show(report)


def _import(args: argparse.Namespace) -> int:
    from talosmith.commands.importing.run import import_repository
    from talosmith.commands.importing.source import Source

    for option in ("github", "action"):
        if getattr(args, option):
            raise TalosmithError(f"--{option} is for a new cluster, not for an import", fix="leave it out")
    if args.secret_file in ("-", "/dev/stdin") and (sys.stdin is None or sys.stdin.isatty()):
        raise TalosmithError("nothing is piped in", fix="pipe the secrets bundle in, or name its file")
    root = Path(args.folder) if args.folder else args.from_file.parent
    with progress.task("importing"):
        created, report = import_repository(
            root,
            Source(args.from_file, args.secret_file, tuple(args.env_file or ()), args.name, args.endpoint),
            options.sources(args),
            compare=args.compare,
            recipient=args.age,
            key_file=args.key_file,
        )
    lines = [f"wrote {root / path}" for path in created.files]
    lines = lines or [f"{root / 'bootstrap'} holds a cluster already, so nothing was written"]
    console.result("\n".join([*lines, *_about_key(created.key_file), ""]))
    return console.show(report)


def _about_key(file: Path | None) -> list[str]:
    if file is None:
        return []
    return [
        f"wrote your new age key to {file}",
        "  Back it up: without it, nobody can change this cluster.",
        f"  export SOPS_AGE_KEY_FILE={shlex.quote(str(file))}",
    ]
