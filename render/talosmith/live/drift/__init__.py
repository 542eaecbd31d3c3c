"""`drift`: git against the live cluster, with `get` alone."""

from talosmith.live.drift.expected import Selection
from talosmith.live.drift.run import drift

__all__ = ["Selection", "drift"]
