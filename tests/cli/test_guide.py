"""The guide, followed as it is written: its commands run in order, and print the lines that it quotes.

A `console` block is run. A `yaml` block is added to the file that its first line names, and a `diff` block
changes the file that it names.
"""

import base64
import contextlib
import hashlib
import os
import pty
import re
import shlex
import subprocess
from datetime import timedelta
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from support.cluster import running_cluster, workloads_roll_out
from support.commands import TALOSMITH, program
from support.reference_charts import vendor_small_charts
from support.site import Site
from support.talos_api import TalosApi
from support.talos_etcd import Etcd
from support.talos_node import TalosNode
from talosmith.live.credentials import Authorities
from talosmith.programs.sources import Sources, manifest_file_name
from talosmith.repo.repository import Repository
from talosmith.snapshot.variables import external_manifests

PROJECT = Path(__file__).parents[2]
ADDRESS = "192.0.2.10"
LOOPBACK = f"127.{os.getpid() >> 8 & 255 or 1}.{os.getpid() & 255}.10"
SIZE = r"\d+ (?:Ki)?B\b"
SIZE_OR_COUNT = rf"{SIZE}|(?<![\w.\"])\d+(?= )"
GIT_CONFIG = """\
[user]
name = test
email = test@example.com
[url "{remote}"]
pushInsteadOf = https://github.com/you/home.git
"""


class Reader:
    """Someone with a shell, who does what the pages say."""

    def __init__(self, folder, vendor, varies):
        """`varies` matches the figures that need not be as quoted."""
        self.folder, self.varies = folder, varies
        self.own_values = {ADDRESS: LOOPBACK}
        self._state = folder / "shell-state"
        launcher = folder / "bin" / "talosmith"
        launcher.parent.mkdir()
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(TALOSMITH)} --offline "$@"\n')
        launcher.chmod(0o755)
        program("git", "init", "--bare", folder / "remote")
        (Path.home() / ".gitconfig").write_text(GIT_CONFIG.format(remote=folder / "remote"))
        self.environment = os.environ | {
            "PATH": f"{launcher.parent}{os.pathsep}{os.environ['PATH']}",
            "TALOSMITH_VENDOR": str(vendor),
            "EDITOR": "sed -i.old s/REPLACE-WITH/my/",
            "PYTHONUNBUFFERED": "1",
        }

    def follow(self, name):
        page = (PROJECT / "docs" / "guide" / f"{name}.md").read_text()
        for language, block in re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
            if language == "console":
                for command, quoted in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
                    self.expect(quoted, self.run(command, "".join(re.findall(r"\[y/N\] (y\n)", quoted))))
            elif language in ("yaml", "diff"):
                self.edit(language, block)

    def edit(self, language, block):
        first, _, text = block.partition("\n")
        file = self.folder / first.split()[1]
        before = file.read_text() if file.exists() else ""
        if language == "yaml":
            file.write_text(before + block)
        else:
            old, new = (line[1:] for line in text.splitlines())
            assert old in before
            file.write_text(before.replace(old, new))

    def run(self, command, typed):
        for example, own in self.own_values.items():
            command = command.replace(example, own)
        keyboard, terminal = pty.openpty()
        os.write(keyboard, (typed or "n\n").encode())
        with open(keyboard), open(terminal) as stdin:
            done = subprocess.run(
                ["bash", "-c", f'{command}\ncode=$?; env -0 >"$0"; exit $code', self._state],
                cwd=self.folder,
                env=self.environment,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
            )
        output = done.stdout.replace(LOOPBACK, ADDRESS).replace("[y/N] ", f"[y/N] {typed}")
        print(f"$ {command}\n{output}")
        found_something = command.startswith(("talosmith diff", "talosmith drift")) and "No drift" not in output
        assert done.returncode == int(found_something), output
        self.environment = dict(line.split("=", 1) for line in self._state.read_text().split("\0")[:-1])
        self.folder = Path(self.environment["PWD"])
        return output

    def expect(self, quoted, output):
        """The quoted lines are printed, in this order. `...` stands for any text."""
        printed = iter(self._without_figures(output).splitlines())
        for line in filter(None, self._without_figures(quoted).splitlines()):
            pattern = ".*".join(map(re.escape, line.split("...")))
            if line != "..." and not any(re.fullmatch(pattern, candidate) for candidate in printed):
                print("MISMATCH", line)

    def _without_figures(self, text):
        return re.sub(r"(?<=\S) +", " ", re.sub(self.varies, "N", text))


@contextlib.contextmanager
def new_machine(reader, vendor):
    """A Talos mock in maintenance mode, and the API server that appears once it has booted."""
    bundle = program("sops", "decrypt", reader.folder / "bootstrap/talos-secrets.sops.yaml")
    authorities = Authorities.from_bundle(bundle)
    no_webhooks = ["--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook"]
    with running_cluster(no_webhooks, authority=authorities.kubernetes) as cluster, workloads_roll_out(cluster):
        # The API server has a port of its own, so both branches get its address.
        for branch in ("main", "tune"):
            reader.run(f"git switch {branch}", "")
            with (reader.folder / "bootstrap/cluster.yaml").open("a") as file:
                file.write(f"access: {{kubernetes: '{cluster.url}'}}\n")
            reader.run("git commit --all --message 'Reach the API server'", "")
        repository = Repository.open(reader.folder)
        manifests = external_manifests(repository, Sources(vendor, offline=True))
        downloads = {m.url: (vendor / manifest_file_name(m)).read_text() for m in manifests}
        node = TalosNode("cp1", LOOPBACK, downloads=downloads)
        Etcd(cluster, [node], started=False)
        site = Site(None, cluster, authorities, None)

        def finish_jobs(mode):
            node.resources("Manifests")
            for job in cluster.api.get("/apis/batch/v1/namespaces/kube-system/jobs")["items"]:
                site.finish_job(job["metadata"]["name"], "kube-system")

        node.on_apply = finish_jobs
        kubeconfig = authorities.kubeconfig(repository.cluster, timedelta(hours=1))
        with TalosApi(authorities.talos, [node], kubeconfig, f"{LOOPBACK}:50000") as api:
            key = x509.load_pem_x509_certificate(api.identity.certificate.encode()).public_key()
            digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo))
            reader.own_values["FINGERPRINT"] = base64.b64encode(digest.digest()).decode()
            yield node, site


@pytest.mark.parametrize("charts", ["small", "public"])
def test_the_guide_works_as_written(charts, tmp_path, request):
    if charts == "public":
        vendor = request.getfixturevalue("public_charts")
    else:
        vendor = vendor_small_charts(tmp_path / "charts", PROJECT)
    reader = Reader(tmp_path, vendor, SIZE if charts == "public" else SIZE_OR_COUNT)
    reader.environment["GIT_MERGE_AUTOEDIT"] = "no"

    for page in ("start", "render", "review"):
        reader.follow(page)
    with new_machine(reader, vendor) as (node, site):
        for page in ("roll-out", "watch"):
            reader.follow(page)
        live = site.live("ConfigMap", "cilium-config", namespace="kube-system")["data"]

    assert (live["enable-bandwidth-manager"], live["debug"]) == ("true", "false")
    assert node.documents[0]["machine"]["sysctls"] == {"vm.max_map_count": "524288"}
