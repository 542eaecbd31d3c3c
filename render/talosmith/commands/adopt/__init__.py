"""`init --from-config`: the files that a repository lacks, derived from a running cluster's config."""

from talosmith.commands.adopt.run import adopt, enclosing_root
from talosmith.commands.adopt.running import read_running

__all__ = ["adopt", "enclosing_root", "read_running"]
