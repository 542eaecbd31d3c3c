"""A talhelper repository in a temporary folder, and what talosmith makes of it."""

from textwrap import dedent

from support.commands import program, talosmith
from talosmith.model import yaml
from talosmith.talos.config import MachineConfig

HEAD = """\
clusterName: home
talosVersion: v1.12.6
kubernetesVersion: v1.34.3
endpoint: https://192.0.2.10:6443
"""
ONE_NODE = "nodes: [{hostname: cp1, ipAddress: 192.0.2.11, controlPlane: true, installDisk: /dev/vda}]\n"
EMPTY = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba"


class Talhelper:
    def __init__(self, repo):
        self.root, self.out, self.recipient = repo.base / "talos", repo.out, repo.recipient
        self.bundle = repo.decrypt("bootstrap/talos-secrets.sops.yaml")
        self.encrypt("talsecret.sops.yaml", self.bundle)

    def write(self, path, text):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(text), "utf-8")
        return file

    def encrypt(self, path, text, *flags):
        command = ["sops", "--config=/dev/null", "encrypt", f"--age={self.recipient}", *flags]
        self.write(path, program(*command, f"--filename-override={path}", "/dev/stdin", stdin=dedent(text)))

    def talconfig(self, text, head=HEAD):
        self.write("talconfig.yaml", head + dedent(text))

    def arguments(self, *more):
        return ["--offline", "init", "--from", self.root / "talconfig.yaml", *more]

    def init(self, *more):
        return talosmith(*self.arguments(*more))

    def run(self, *arguments):
        return talosmith("--offline", "-C", self.root, *arguments)

    def read(self, name):
        return (self.root / "bootstrap" / name).read_text("utf-8")

    @property
    def cluster(self):
        return yaml.load(self.read("cluster.yaml"), "")

    def contents(self):
        return {str(p.relative_to(self.root)): p.read_bytes() for p in self.root.rglob("*") if p.is_file()}

    def written(self):
        names = (name.removeprefix("bootstrap/") for name in self.contents() if name.startswith("bootstrap/"))
        return sorted(set(names) - {"apiserver-ca.crt", "cluster.yaml", "talos-secrets.sops.yaml"})

    def rendered(self):
        """Each node's config, by name."""
        self.run("render", self.out).expect(0)
        files = {node["name"]: self.out / f"{node['name']}.yaml" for node in self.cluster["nodes"]}
        return {name: MachineConfig.parse(file.read_text(), name) for name, file in files.items()}

    def imported(self, text, head=HEAD):
        self.talconfig(text, head)
        self.init().expect(0)
        return self.rendered()

    def old_output(self, name, role, *patches):
        """A config as talhelper makes it: talosctl's, with no disk and the factory's installer."""
        bundle = self.out.parent / "bundle.yaml"
        bundle.write_text(self.bundle)
        flag = "--config-patch-worker" if role == "worker" else "--config-patch-control-plane"
        hostname = f'{{apiVersion: v1alpha1, kind: HostnameConfig, hostname: {name}, auto: "off"}}'
        text = program(
            *(
                "talosctl",
                "gen",
                "config",
                "home",
                "https://192.0.2.10:6443",
                "-o-",
                f"--output-types={role}",
            ),
            *(f"--with-secrets={bundle}", "--talos-version=v1.12", "--kubernetes-version=1.34.3"),
            *("--install-disk=", f"--install-image=factory.talos.dev/metal-installer/{EMPTY}:v1.12.6"),
            *("--with-docs=false", "--with-examples=false"),
            *(f"{flag}={patch}" for patch in (hostname, *patches)),
        )
        return self.write(f"clusterconfig/home-{name}.yaml", text)
