"""A user's repository in a temporary folder, with its age key and a vendor folder beside it."""

from textwrap import dedent

from support import charts
from support.commands import program, talosmith
from talosmith.model import yaml
from talosmith.model.components import ExternalManifest
from talosmith.model.objects import identify
from talosmith.programs.sources import manifest_file_name
from talosmith.talos.config import MachineConfig

_SOPS_RULES = """\
creation_rules:
  - path_regex: talos-secrets\\.sops\\.yaml$
    age: {recipient}
  - path_regex: \\.sops\\.ya?ml$
    encrypted_regex: ^(data|stringData|password|token|privateKey|secret.*)$
    mac_only_encrypted: true
    age: {recipient}
"""


def talos_pins(talos="v1.12.6", kubernetes="v1.34.3"):
    pins = {"siderolabs/talos": talos, "kubernetes/kubernetes": kubernetes}
    return "".join(
        f"# renovate: datasource=github-releases depName={n}\n# version: {v}\n" for n, v in pins.items()
    )


class Workspace:
    def __init__(self, base, recipient):
        self.base = base
        self.root = base / "cluster"
        self.vendor = base / "vendor"
        self.out = base / "out"
        self.key_file = base / "key.txt"
        self.recipient = recipient

    @classmethod
    def create(cls, base):
        program("age-keygen", "-o", base / "key.txt")
        self = cls(base, program("age-keygen", "-y", base / "key.txt").strip())
        self.vendor.mkdir()
        self.write(".sops.yaml", _SOPS_RULES.format(recipient=self.recipient))
        self.write("bootstrap/cluster.yaml", "name: test\nendpoint: https://192.0.2.10:6443\n")
        self.write("bootstrap/talos.yaml", talos_pins())
        self.encrypt("bootstrap/talos-secrets.sops.yaml", program("talosctl", "gen", "secrets", "-o", "-"))
        return self

    def read(self, path):
        return (self.root / path).read_text("utf-8")

    def write(self, path, text):
        """Text is dedented; bytes are written as they are."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(dedent(text).encode() if isinstance(text, str) else text)
        return file

    def edit(self, path, old, new):
        assert old in self.read(path)
        self.write(path, self.read(path).replace(old, new).encode())

    def remove(self, path):
        (self.root / path).unlink()

    def encrypt(self, path, text, *flags):
        """Values under data, stringData, password, token, privateKey and secret* are secret."""
        command = ["sops", "encrypt", *flags, "--filename-override", path, "/dev/stdin"]
        return self.write(path, program(*command, stdin=dedent(text), cwd=self.root).encode())

    def decrypt(self, path):
        return program("sops", "decrypt", path, cwd=self.root)

    def configure(self, **keys):
        """Set top-level keys of cluster.yaml."""
        current = yaml.load(self.read("bootstrap/cluster.yaml"), "", yaml.Reader.STRICT)
        self.write("bootstrap/cluster.yaml", yaml.dump(current | keys))

    def talos(self, patch="", *, secret=False, **versions):
        """Write talos.yaml: the pins (`talos=`, `kubernetes=`), then a patch."""
        for name in ("talos.yaml", "talos.sops.yaml"):
            (self.root / "bootstrap" / name).unlink(missing_ok=True)
        save, name = (self.encrypt, "talos.sops.yaml") if secret else (self.write, "talos.yaml")
        save(f"bootstrap/{name}", talos_pins(**versions) + dedent(patch))

    def chart(self, name, templates=charts.SETTINGS, *, values="", secret=False, version="1.0.0", **chart):
        """Vendor a chart and write its values file. `chart` goes to `charts.archive`."""
        self.vendor_chart(name, templates, version=version, **chart)
        save, suffix = (self.encrypt, ".sops.yaml") if secret else (self.write, ".yaml")
        save(f"bootstrap/{name}-values{suffix}", charts.pin(name, version) + dedent(values))

    def vendor_chart(self, name, templates=charts.SETTINGS, *, version="1.0.0", **chart):
        data = charts.archive(name, templates, version=version, **chart)
        (self.vendor / f"{name}-{version}.tgz").write_bytes(data)

    def vendor_manifest(self, url, text):
        file = self.vendor / manifest_file_name(ExternalManifest("", url))
        file.parent.mkdir(exist_ok=True)
        file.write_text(dedent(text))

    def git(self, *arguments):
        return program(
            "git", "-c", "user.name=test", "-c", "user.email=test@example.com", *arguments, cwd=self.root
        )

    def commit(self):
        """Commit everything, and give the commit."""
        if not (self.root / ".git").exists():
            self.git("init", "-q", "-b", "main")
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "change")
        return self.git("rev-parse", "HEAD").strip()

    def run(self, *arguments, offline=True):
        return talosmith("-C", self.root, *(["--offline"] if offline else []), *arguments)

    def render(self, *flags, **options):
        return self.run("render", self.out, *flags, **options)

    def config(self, node="controlplane"):
        """The documents of a config that `render` wrote."""
        return yaml.load_all((self.out / f"{node}.yaml").read_text("utf-8"), node, yaml.Reader.STRICT)

    def inline(self, node="controlplane"):
        """Each inline manifest of that config, as a list of objects."""
        texts = MachineConfig(self.config(node)).inline_texts
        return {name: yaml.load_all(text, name) for name, text in texts.items()}

    def objects(self, *flags, **options):
        """Render without talosctl, and give the objects by `Kind/namespace/name`."""
        self.render("--as", "manifests", *flags, **options).expect(0)
        texts = (path.read_text("utf-8") for path in sorted(self.out.glob("*.yaml")))
        return {str(identify(body)): body for text in texts for body in yaml.load_all(text, "")}
