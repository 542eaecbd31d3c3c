"""Render Helm charts and SOPS secrets into Talos machine config, and check the cluster for drift."""

__version__ = "0.1.0"
