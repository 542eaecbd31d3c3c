"""The guide, followed as it is written: its commands run in order, and print the lines that it quotes.

A `console` block is run. A `yaml` block is added to the file that its first line names, and a `diff` block
changes the file that it names.
"""

import base64
import contextlib
import hashlib
import io
import os
import shlex
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from support import manual
from support.cluster import running_cluster, workloads_roll_out
from support.commands import TALOSMITH, keyboard, program
from support.reference_charts import vendor_small_charts
from support.site import Site
from support.talos_api import TalosApi
from support.talos_etcd import Etcd
from support.talos_node import TalosNode
from talosmith.cli import main
from talosmith.live.credentials import Authorities
from talosmith.programs.sources import Sources, manifest_file_name
from talosmith.repo.repository import Repository
from talosmith.snapshot.variables import external_manifests

ADDRESS = "192.0.2.10"
LOOPBACK = f"127.{os.getpid() >> 8 & 255 or 1}.{os.getpid() & 255}.10"
COUNTS_AND_LINE_NUMBERS = r'(?<![\w."])\d+(?=:? )'
GIT_CONFIG = """\
[user]
name = test
email = test@example.com
[url "{remote}"]
pushInsteadOf = https://github.com/OWNER/home.git
"""


class Reader:
    """Someone with a shell, who does what the pages say."""

    def __init__(self, folder, varies, monkeypatch):
        self.own_values = {ADDRESS: LOOPBACK}
        """What the reader types in place of the guide's examples."""
        self.outputs = {}
        """What each command printed when it first ran."""
        self._varies, self._monkeypatch, self._state = varies, monkeypatch, folder / "shell-state"

        launcher = folder / "bin" / "talosmith"
        launcher.parent.mkdir()
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(TALOSMITH)} --offline "$@"\n')
        launcher.chmod(0o755)
        program("git", "init", "--bare", folder / "remote")
        (Path.home() / ".gitconfig").write_text(GIT_CONFIG.format(remote=folder / "remote"))
        monkeypatch.setenv("PATH", str(launcher.parent), prepend=os.pathsep)
        monkeypatch.setenv("EDITOR", "sed -i.old s/REPLACE-WITH/my/")
        monkeypatch.setenv("GIT_MERGE_AUTOEDIT", "no")
        monkeypatch.chdir(folder)

    def follow(self, *pages):
        for page in pages:
            for language, block in manual.all_blocks(page):
                if language == "console":
                    for command, quoted in manual.commands(block):
                        self.expect(quoted, self.run(command))
                elif language in ("yaml", "diff"):
                    edit(language, block)

    def expect(self, quoted, output):
        manual.assert_quoted(quoted, output, self._varies)

    def run(self, command):
        typed = command
        for example, own in self.own_values.items():
            typed = typed.replace(example, own)
        code, output = self._talosmith(typed) if command.startswith("talosmith ") else self._shell(typed)
        output = output.replace(LOOPBACK, ADDRESS)
        print(f"$ {command}\n{output}")

        differs = command.startswith(("talosmith diff", "talosmith drift")) and "No drift" not in output
        assert code == int(differs), output
        self.outputs.setdefault(command, output)
        return output

    def _talosmith(self, command):
        """In this process, which saves starting Python. Every question is answered with yes."""
        screen = io.StringIO()
        with contextlib.redirect_stdout(screen), contextlib.redirect_stderr(screen), keyboard(lambda _: "y"):
            code = main(["--offline", *shlex.split(command)[1:]])
        return code, screen.getvalue().replace("[y/N] ", "[y/N] y\n")

    def _shell(self, command):
        """Its variables and its folder last until the next command."""
        script = f'{command} && env -0 >"$0"'
        done = subprocess.run(
            ["bash", "-c", script, self._state], capture_output=True, text=True, timeout=300
        )
        for entry in self._state.read_text().split("\0")[:-1]:
            self._monkeypatch.setenv(*entry.split("=", 1))
        self._monkeypatch.chdir(os.environ["PWD"])
        return done.returncode, done.stdout + done.stderr


def edit(language, block):
    first, _, text = block.partition("\n")
    file = Path(first.split()[1])
    before = file.read_text() if file.exists() else ""
    if language == "yaml":
        file.write_text(before + block)
    else:
        old, new = (line[1:] for line in text.splitlines())
        assert old in before
        file.write_text(before.replace(old, new))


@contextlib.contextmanager
def new_machine(reader, vendor):
    """A Talos mock in maintenance mode, and the API server that appears once it has booted."""
    authorities = Authorities.from_bundle(program("sops", "decrypt", "bootstrap/talos-secrets.sops.yaml"))
    flags = [
        "--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook",
        *("--watch-cache=false", "--enable-priority-and-fairness=false"),  # which saves CPU time
    ]
    with (
        running_cluster(flags, authority=authorities.kubernetes) as cluster,
        workloads_roll_out(cluster),
    ):
        # The API server has a port of its own, which the branch that is rolled out has to name.
        program("git", "switch", "main")
        with Path("bootstrap/cluster.yaml").open("a") as file:
            file.write(f"access: {{kubernetes: '{cluster.url}'}}\n")
        program("git", "commit", "--all", "--message", "Reach the API server")
        program("git", "switch", "-")

        repository = Repository.open(Path.cwd())
        manifests = external_manifests(repository, Sources(vendor, offline=True))
        downloads = {m.url: (vendor / manifest_file_name(m)).read_text() for m in manifests}
        node = TalosNode("cp1", LOOPBACK, downloads=downloads)
        Etcd(cluster, [node], started=False)
        site = Site(None, cluster, authorities, None)
        site.finish_jobs_on_apply(node)
        kubeconfig = authorities.kubeconfig(repository.cluster, timedelta(hours=1))
        with TalosApi(authorities.talos, [node], kubeconfig, f"{LOOPBACK}:50000") as api:
            key = x509.load_pem_x509_certificate(api.identity.certificate.encode()).public_key()
            digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
            reader.own_values["FINGERPRINT"] = base64.b64encode(digest.digest()).decode()
            yield node, site


@pytest.mark.parametrize("charts", ["small", "public"])
def test_the_guide_works_as_written(charts, tmp_path, monkeypatch, request):
    if charts == "public":
        vendor, varies = request.getfixturevalue("public_charts"), manual.SIZES_AND_TIMES
    else:
        vendor = vendor_small_charts(tmp_path / "charts")
        varies = f"{manual.SIZES_AND_TIMES}|{COUNTS_AND_LINE_NUMBERS}"
    monkeypatch.setenv("TALOSMITH_VENDOR", str(vendor))
    reader = Reader(tmp_path, varies, monkeypatch)
    start, render, review, roll_out, watch = manual.GUIDE

    reader.follow(start, render, review)
    with new_machine(reader, vendor) as (node, site):
        reader.follow(roll_out, watch)

        live = site.live("ConfigMap", "cilium-config", namespace="kube-system")["data"]
        assert (live["enable-bandwidth-manager"], live["debug"]) == ("true", "false")
        assert node.documents[0]["machine"]["sysctls"] == {"vm.max_map_count": "524288"}
        with pytest.raises(SystemExit, match="0"):
            exec(manual.block_with("talosmith.drift(", manual.page("python")), {})

    manual.assert_shown(manual.README, reader.outputs["talosmith drift"], "$ talosmith drift")
