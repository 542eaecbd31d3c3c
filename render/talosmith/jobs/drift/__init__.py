"""`drift`: git against the live cluster, with `get` alone."""

from talosmith.jobs.drift.expected import Selection
from talosmith.jobs.drift.run import drift

__all__ = ["Selection", "drift"]
