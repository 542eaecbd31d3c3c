"""What Argo CD will apply, read as Argo CD reads it: nothing is decrypted."""

from talosmith.pipeline.deploy.apps import App, Deployment
from talosmith.pipeline.deploy.discover import read_deploy

__all__ = ["App", "Deployment", "read_deploy"]
