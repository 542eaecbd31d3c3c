"""The Jobs of the backup presets, run as processes, and a loopback S3 server for them."""

import contextlib
import io
import os
import re
import socket
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

from support.cluster import wait_for
from support.commands import Outcome, program
from talosmith.model import yaml
from talosmith.programs import process
from talosmith.programs.sandbox import free_ports

KEY_ID, SECRET_KEY = "marker-id", "marker/secret+$(key)"
BUCKET = "example-backups"
NODE = "192.0.2.11"
# Of the images whose containers give no command.
_ENTRYPOINTS = {"ghcr.io/siderolabs/talosctl": ["talosctl"]}


def add_backup(repo, name):
    """Add a preset with all that it needs."""
    with mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(f"oidc\n{KEY_ID}\n{SECRET_KEY}\n".encode()))):
        return repo.run("add", name, "--yes").expect(0)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def s3_server(folder, *flags):
    """Its address. Each folder in `folder` is a bucket."""
    (folder / BUCKET).mkdir(parents=True, exist_ok=True)
    [port] = free_ports(1)
    arguments = ["serve", "s3", str(folder), f"--addr=127.0.0.1:{port}", "--dir-cache-time=0s"]
    with process.serve("rclone", [*arguments, f"--auth-key={KEY_ID},{SECRET_KEY}", *flags]):
        wait_for(lambda: listens(port))
        yield f"http://127.0.0.1:{port}"


class App:
    """A folder of deploy/ as kustomize builds it, with the Secrets that its SopsSecret would make."""

    def __init__(self, repo, name):
        self.repo, self.folder = repo, repo.root / "deploy" / name
        built = yaml.load_all(program("kustomize", "build", self.folder), name)
        self.objects = {(body["kind"], body["metadata"]["name"]): body for body in built}
        self.config_maps = {
            name: body["data"] for (kind, name), body in self.objects.items() if kind == "ConfigMap"
        }
        opened = yaml.load(repo.decrypt(self.folder / "secrets.sops.yaml"), name)
        self.secrets = {item["name"]: item["stringData"] for item in opened["spec"]["secretTemplates"]}
        self.fields = {"status.hostIP": NODE}
        """What the downward API says, by field path."""
        self.token = None
        """Gives a projected token, for a ServiceAccount's name and the projection."""

    def run(self, name, **stand_ins):
        """The containers of that CronJob in turn, until one fails. `stand_ins` are scripts, by container."""
        pod = self.objects["CronJob", name]["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        out = err = ""
        with tempfile.TemporaryDirectory(dir=self.repo.base) as scratch:
            for volume in pod["volumes"]:
                Path(scratch, volume["name"]).mkdir()
                for file, text in self._files(pod, volume).items():
                    Path(scratch, volume["name"], file).write_text(text)
            for container in (*pod["initContainers"], *pod["containers"]):
                done = self._start(container, scratch, stand_ins.get(container["name"]))
                out, err = out + done.stdout, err + done.stderr
                if done.returncode:
                    break
        assert SECRET_KEY not in out + err and self.secrets["bucket"]["PASSPHRASE"] not in out + err
        return Outcome(done.returncode, out, err)

    def script(self, name, *arguments, **variables):
        """As on the operator's machine."""
        command = ["sh", self.folder / name, *arguments]
        done = subprocess.run(
            command,
            cwd=self.repo.base,
            env=os.environ | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
        return Outcome(done.returncode, done.stdout, done.stderr)

    def _files(self, pod, volume):
        match volume:
            case {"configMap": {"name": name}}:
                return self.config_maps[name]
            case {"secret": {"secretName": name}}:
                return self.secrets.get(name, {})
            case {"projected": {"sources": [{"serviceAccountToken": wanted}]}}:
                return {wanted["path"]: self.token(pod["serviceAccountName"], wanted)}
        assert "emptyDir" in volume
        return {}

    def _environment(self, container):
        variables = {}
        for source in container.get("envFrom", ()):
            [(kind, ref)] = source.items()
            variables |= {"configMapRef": self.config_maps, "secretRef": self.secrets}[kind][ref["name"]]
        for entry in container.get("env", ()):
            if ref := entry["valueFrom"].get("fieldRef"):
                variables[entry["name"]] = self.fields[ref["fieldPath"]]
            elif (ref := entry["valueFrom"]["secretKeyRef"])["key"] in self.secrets.get(ref["name"], ()):
                variables[entry["name"]] = self.secrets[ref["name"]][ref["key"]]
            else:
                assert ref["optional"]
        return variables

    def _start(self, container, scratch, stand_in):
        variables = self._environment(container)
        mounts = {mount["mountPath"]: f"{scratch}/{mount['name']}" for mount in container["volumeMounts"]}

        def here(text):
            """With Kubernetes's `$(NAME)` filled in, and each mount's path moved to its folder."""
            text = re.sub(r"\$\((\w+)\)", lambda found: variables.get(found[1], found[0]), text)
            return re.sub(rf"(?<![\w/])({'|'.join(mounts)})\b", lambda found: mounts[found[0]], text)

        command = container.get("command") or _ENTRYPOINTS[container["image"].partition(":")[0]]
        outside = {
            key: value for key, value in os.environ.items() if key.lower().endswith(("_proxy", "path"))
        }
        return subprocess.run(
            ["sh", "-c", stand_in] if stand_in else [*map(here, [*command, *container.get("args", ())])],
            cwd=here(container["workingDir"]),
            # Vault's program would start a D-Bus daemon on a machine that has one.
            env=outside | {"HOME": f"{scratch}/absent", "DBUS_SESSION_BUS_ADDRESS": "disabled:"} | variables,
            capture_output=True,
            text=True,
            timeout=300,
        )
