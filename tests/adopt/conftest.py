import pytest

from support.commands import program
from support.workspace import Workspace
from talosmith.model import yaml


class Script:
    """What an operator's script does, with plain helm, sops and talosctl."""

    def __init__(self, repo: Workspace):
        self.repo = repo
        self.bundle = repo.base / "secrets.yaml"
        self.bundle.write_text(repo.decrypt("bootstrap/talos-secrets.sops.yaml"))
        self.file = repo.base / "running.yaml"

    def helm(self, name, namespace, *flags, values="{}"):
        chart = self.repo.vendor / f"{name}-1.0.0.tgz"
        return program("helm", "template", name, chart, "-n", namespace, "-f", "-", *flags, stdin=values)

    def config(self, *patches, inline=None, urls=(), shape="v1.12", flags=(), role="controlplane"):
        entries = [{"name": name, "contents": text} for name, text in (inline or {}).items()]
        ours = yaml.dump({"cluster": {"inlineManifests": entries, "extraManifests": list(urls)}})
        command = ["talosctl", "gen", "config", "home", "https://192.0.2.10:6443", "-t", role, "-o", "-"]
        command += ["--with-secrets", self.bundle, "--talos-version", shape, "--kubernetes-version", "1.34.3"]
        command += ["--install-image", "ghcr.io/siderolabs/installer:v1.12.6", *flags]
        self.file.write_text(
            program(*command, *(f"--config-patch-control-plane={each}" for each in (*patches, ours)))
        )
        return self.file

    def adopt(self, *flags):
        return self.repo.run("init", "--from-config", self.file, *flags)


@pytest.fixture
def script(repo):
    repo.remove("bootstrap/cluster.yaml")
    return Script(repo)
