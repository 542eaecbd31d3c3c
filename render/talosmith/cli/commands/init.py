"""Write a new repository: the reference cluster, with your names and keys. Nothing is overwritten."""

import argparse
from pathlib import Path

from talosmith.cli import console
from talosmith.model.errors import TalosmithError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", nargs="?", help="default: the current folder")
    parser.add_argument("--name", help="the cluster's name")
    parser.add_argument(
        "--endpoint", metavar="URL", help="the Kubernetes API, such as https://192.0.2.10:6443"
    )
    key = parser.add_mutually_exclusive_group()
    key.add_argument("--age", metavar="RECIPIENT", help="your age public key; without it, a key is made")
    key.add_argument(
        "--key-file", metavar="FILE", type=Path, help="where the new key goes (default: where sops looks)"
    )
    parser.add_argument(
        "--github", metavar="OWNER/NAME", help="the repository that Argo CD and the API server trust"
    )


def run(args: argparse.Namespace) -> int:
    from talosmith.jobs.init import DEFAULT_REPOSITORY, init

    if not args.name or not args.endpoint:
        raise TalosmithError(
            "a new repository needs --name and --endpoint", fix="see `talosmith init --help`"
        )
    root = Path(args.folder or args.start)
    console.progress("making keys")
    created = init(
        root,
        name=args.name,
        endpoint=args.endpoint,
        recipient=args.age,
        key_file=args.key_file,
        repository=args.github or DEFAULT_REPOSITORY,
    )
    lines = [f"wrote {len(created.files)} files to {root}"]
    if created.key_file:
        lines += [
            f"wrote your new age key to {created.key_file}",
            "  Back it up: without it, nobody can change this cluster.",
            f"  export SOPS_AGE_KEY_FILE={created.key_file}",
        ]
    placeholders = "REPLACE, example.com" + ("" if args.github else f" and {DEFAULT_REPOSITORY}")
    console.result(
        "\n".join([*lines, f"next: search the files for {placeholders}, then run `talosmith check`"])
    )
    return 0
