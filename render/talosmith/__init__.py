"""Render Helm charts and SOPS secrets into Talos machine config, and check the cluster for drift.

The names in `__all__` are the Python API, and docs/python.md describes them. Every module is internal.
"""

__version__ = "0.1.0"
__all__ = ["Finding", "Rendered", "Report", "TalosmithError", "drift", "render"]

TYPE_CHECKING = False  # importing typing would slow `talosmith --help` down
if TYPE_CHECKING:
    from talosmith.api import Finding, Rendered, Report, TalosmithError, drift, render
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'talosmith' has no attribute {name!r}")

        from talosmith import api

        return getattr(api, name)
