"""`add`: a chart, a preset or a secret."""

from talosmith.commands.add.request import Request
from talosmith.commands.add.run import add

__all__ = ["Request", "add"]
