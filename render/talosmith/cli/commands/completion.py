"""Print a script that lets your shell complete talosmith's commands and flags.

examples:
  eval "$(talosmith completion bash)"    # put this line in ~/.bashrc
"""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish"), help="the shell to write it for")


def run(args: argparse.Namespace) -> int:
    import shtab

    from talosmith.cli import COMMANDS, build_parser

    print(shtab.complete(build_parser(list(COMMANDS)), args.shell))
    return 0
