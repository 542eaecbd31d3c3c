"""What Argo CD will apply, read as Argo CD reads it: nothing is decrypted."""

from talosmith.snapshot.argo.apps import App, Apps
from talosmith.snapshot.argo.discover import Found, Search, read_apps

__all__ = ["App", "Apps", "Found", "Search", "read_apps"]
