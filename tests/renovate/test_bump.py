"""The whole path of one bump: a chart repository, Renovate's own edit of a SOPS file, and the next render."""

import os
import subprocess
import sys
from pathlib import Path

import yaml

from renovate.harness import Renovate
from renovate.registry import serve

CONFIG = Path(__file__).parents[2] / "renovate.json"
VALUES = "bootstrap/widget-values.sops.yaml"
TALOS = """\
# renovate: datasource=github-releases depName=siderolabs/talos
# version: v1.12.6
# renovate: datasource=github-releases depName=kubernetes/kubernetes
# version: v1.34.3
machine: {install: {disk: /dev/sda}}
"""
TEMPLATE = """\
apiVersion: v1
kind: Secret
metadata:
  name: widget
stringData:
  version: {{ .Chart.Version }}
  password: {{ .Values.password }}
"""


def test_a_bumped_sops_file_still_decrypts_and_renders_the_new_version(tmp_path: Path) -> None:
    repository, chart, home = tmp_path / "repository", tmp_path / "chart", tmp_path / "home"
    for folder in (repository / "bootstrap", chart / "templates", home):
        folder.mkdir(parents=True)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "SOPS_AGE_KEY_FILE": str(home / "key")}

    def run(*command: str | Path, text: str = "") -> str:
        done = subprocess.run(
            command, input=text, cwd=repository, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def rendered() -> dict[str, str]:
        out = tmp_path / "out"
        run(sys.executable, "-m", "talosmith", "render", out, "--as", "manifests")
        objects = yaml.safe_load_all((out / "widget.yaml").read_text())
        return next(item["stringData"] for item in objects if item and item["kind"] == "Secret")

    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: widget, version: 0.0.0}")
    (chart / "templates" / "secret.yaml").write_text(TEMPLATE)
    versions = ["1.0.0", "1.1.0"]
    for version in versions:
        run("helm", "package", chart, "--version", version, "--destination", tmp_path / "archives")
    run("age-keygen", "--output", home / "key")
    recipient = run("age-keygen", "-y", home / "key").strip()
    (repository / "renovate.json").write_bytes(CONFIG.read_bytes())
    (repository / "bootstrap/cluster.yaml").write_text("name: test\nendpoint: https://127.0.0.1:6443\n")
    (repository / "bootstrap/talos.yaml").write_text(TALOS)

    with serve({"widget": versions}, archives=tmp_path / "archives") as registry:
        pin = f"# renovate: datasource=helm depName=widget registryUrl={registry}\n# version: 1.0.0\n"
        # No mac_only_encrypted: the bump must not need it.
        before = run(
            *("sops", "encrypt", "--age", recipient, "--encrypted-regex", "^password$"),
            *("--filename-override", VALUES),
            text=f"{pin}password: correct-horse\n",
        )
        (repository / VALUES).write_text(before)
        assert "correct-horse" not in before
        assert rendered() == {"version": "1.0.0", "password": "correct-horse"}

        renovate = Renovate(repository, home)
        renovate.look_up(registry, charts_too=False)
        [branch] = renovate.branches(edit="renovate/widget-1.x")

        assert branch.bumps == {(VALUES, "widget", "1.1.0")}
        assert (repository / VALUES).read_text() == before.replace("# version: 1.0.0", "# version: 1.1.0")
        assert rendered() == {"version": "1.1.0", "password": "correct-horse"}
