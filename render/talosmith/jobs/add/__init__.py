"""`add`: a chart, a preset or a secret."""

from talosmith.jobs.add.request import Request
from talosmith.jobs.add.run import add

__all__ = ["Request", "add"]
