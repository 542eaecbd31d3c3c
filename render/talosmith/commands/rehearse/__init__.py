"""`rehearse`: first boot or an upgrade, tried on a temporary API server."""

from talosmith.commands.rehearse.run import rehearse

__all__ = ["rehearse"]
