"""`diff`: what the working tree changes against a revision, and how to roll that out."""

from talosmith.commands.diff.everywhere import diff_all
from talosmith.commands.diff.review import diff

__all__ = ["diff", "diff_all"]
