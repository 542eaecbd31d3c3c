"""Print a completion script. For bash, put `eval "$(talosmith completion bash)"` in ~/.bashrc."""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))


def run(args: argparse.Namespace) -> int:
    import shtab

    from talosmith.cli import COMMANDS, build_parser

    print(shtab.complete(build_parser(list(COMMANDS)), args.shell))
    return 0
