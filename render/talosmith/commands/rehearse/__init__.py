"""`rehearse`: first boot or an upgrade, tried on a throwaway API server."""

from talosmith.commands.rehearse.run import rehearse

__all__ = ["rehearse"]
