"""`rehearse`: first boot or an upgrade, tried on a throwaway API server."""
