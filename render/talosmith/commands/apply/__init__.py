"""`apply`: roll the repository out, in the right order."""

from talosmith.commands.apply.run import apply
from talosmith.commands.apply.session import Operator, Options

__all__ = ["Operator", "Options", "apply"]
