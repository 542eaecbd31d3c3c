import base64
import re
import stat
import sys
from pathlib import Path

import pytest

from support.commands import program, talosmith
from talosmith.model import yaml
from talosmith.programs import age
from talosmith.talos.config import MachineConfig

PROJECT = Path(__file__).parents[2]
NEW = ["--name", "home", "--endpoint", "https://192.0.2.10:6443"]
# What differs between any two runs of init.
RANDOM = re.compile(
    r"ENC\[.*\]|age1\w+|lastmodified: .*|version: 3\.\d+\.\d+$|-----BEGIN[^-]+-----[^-]+", re.MULTILINE
)


def files(root, folders=("bootstrap", "deploy", ".sops.yaml", "renovate.json", ".github")):
    found = [each for name in folders for each in [root / name, *(root / name).rglob("*")] if each.is_file()]
    return {each.relative_to(root).as_posix(): each for each in found if "__pycache__" not in each.parts}


def test_the_reference_cluster_is_what_init_writes(tmp_path):
    talosmith("init", tmp_path, *NEW).expect(0)

    written, reference = files(tmp_path), files(PROJECT)
    del reference[".github/workflows/test.yml"]  # the project's own
    assert written.keys() == reference.keys()
    for name, path in written.items():
        assert RANDOM.sub("", path.read_text()) == RANDOM.sub("", reference[name].read_text()), name
    assert len([path for path in tmp_path.rglob("*") if path.is_file()]) == len(written)
    assert (tmp_path / "bootstrap/render.py").stat().st_mode & stat.S_IXUSR


def test_a_new_key_is_kept_outside_and_opens_the_new_bundle(tmp_path):
    outcome = talosmith("init", tmp_path, *NEW, "--github", "me/lab").expect(0)

    key = age.usual_key_file()
    assert str(key) in outcome.out
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert not any("AGE-SECRET-KEY" in path.read_text() for path in files(tmp_path).values())
    bundle = yaml.load(program("sops", "decrypt", tmp_path / "bootstrap/talos-secrets.sops.yaml"), "")
    assert (
        base64.b64decode(bundle["certs"]["k8s"]["crt"])
        == (tmp_path / "bootstrap/apiserver-ca.crt").read_bytes()
    )
    assert "me/lab" in (tmp_path / "bootstrap/talos-controlplane.yaml").read_text()

    before = key.read_bytes()
    talosmith("init", tmp_path / "second", *NEW).expect(0, "home.txt")
    talosmith("init", tmp_path / "third", *NEW).expect(2, "an age key is never overwritten")
    assert key.read_bytes() == before


def test_the_clusters_own_key_opens_deploy_and_nothing_else(repo, monkeypatch):
    root = repo.base / "new"
    talosmith("init", root, *NEW, "--age", repo.recipient).expect(0)
    key = re.search(r"AGE-SECRET-KEY-\w+", program("sops", "decrypt", root / "bootstrap/sops-age.sops.yaml"))[
        0
    ]
    assert not age.usual_key_file().parent.exists()
    repo.key_file.write_text(key)

    assert "SopsSecret" in program("sops", "decrypt", root / "deploy/oauth2-proxy/credentials.sops.yaml")
    with pytest.raises(AssertionError):
        program("sops", "decrypt", root / "bootstrap/talos-secrets.sops.yaml")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (NEW, "already has renovate.json"),
        (["--name", "a b", *NEW[2:]], "--name must be"),
        ([*NEW[:3], "192.0.2.10"], "--endpoint must be"),
        ([*NEW, "--age", "AGE-SECRET-KEY-1MARKER"], "not an age recipient"),
        (NEW[:2], "--endpoint"),
    ],
)
def test_init_refuses_and_writes_nothing(tmp_path, arguments, cause):
    (tmp_path / "renovate.json").write_text("mine")

    assert "MARKER" not in talosmith("init", tmp_path, *arguments).expect(2, cause).text

    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("renovate.json", "mine")]
    assert list(Path.home().iterdir()) == []


def test_render_py_is_talosmith_render(repo):
    script = repo.write("bootstrap/render.py", (PROJECT / "bootstrap/render.py").read_bytes())

    program(sys.executable, script, "out", cwd=repo.base)

    assert repo.config()[0]["cluster"]["clusterName"] == "test"


def test_the_reference_cluster_renders_from_its_real_charts(public_charts, tmp_path, each_helm):
    texts = []
    for folder in (tmp_path / "first", tmp_path / "second"):
        talosmith(
            "-C", PROJECT, "render", folder, "--keyless", "--offline", "--vendor", public_charts
        ).expect(0)
        texts.append((folder / "cp1.keyless.yaml").read_text())

    assert texts[0] == texts[1]
    assert {"cilium", "cert-manager", "argocd", "lvm-localpv"} < set(
        MachineConfig(yaml.load_all(texts[0], "")).inline_texts
    )
