"""`apply`: roll the repository out, in the right order."""

from talosmith.jobs.apply.run import apply
from talosmith.jobs.apply.session import Operator, Options

__all__ = ["Operator", "Options", "apply"]
