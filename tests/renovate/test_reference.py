"""Real Renovate on the reference cluster, with every lookup answered from loopback."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from renovate.harness import Branch, Renovate
from renovate.registry import serve
from support.commands import talosmith
from talosmith.model.pins import parse_pins

SCAFFOLD = Path(__file__).parents[2] / "render" / "talosmith" / "scaffold"
# Far above any real release, so that bumping the reference cluster does not break these tests.
NEWER = "v99.0.0"
BY_HAND = {
    "siderolabs/talos",
    "kubernetes/kubernetes",
    "registry.k8s.io/kubectl",
    "kubernetes-sigs/gateway-api",
    "argo-cd",
    "cilium",
    "lvm-localpv",
    "openebs/lvm-driver",
    "kubernetes-csi/external-snapshotter",
}
MAY_AUTOMERGE = {"cert-manager", "oauth2-proxy", "reloader", "sops-secrets-operator"}


@pytest.fixture(scope="module")
def renovate(tmp_path_factory: pytest.TempPathFactory) -> Renovate:
    renovate = Renovate(tmp_path_factory.mktemp("reference"), tmp_path_factory.mktemp("scratch"))
    # Renovate reads no line that has a template variable in it, so the templates serve as they are.
    for template in SCAFFOLD.rglob("*.j2"):
        copy = renovate.repository / template.relative_to(SCAFFOLD).with_suffix("")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(template.read_bytes())
    offered = {name.rpartition("/")[2]: [NEWER] for name in BY_HAND | MAY_AUTOMERGE}
    with serve(offered) as registry:
        renovate.look_up(registry)
    return renovate


@pytest.fixture(scope="module")
def branches(renovate: Renovate, tmp_path_factory: pytest.TempPathFactory) -> list[Branch]:
    """The pull requests of an owner who has switched automerge on for everything."""
    eager = Renovate(tmp_path_factory.mktemp("eager"), renovate.scratch)
    config = json.loads((renovate.repository / "renovate.json").read_text())
    (eager.repository / "renovate.json").write_text(json.dumps({**config, "automerge": True}))
    return eager.branches()


def test_the_config_is_valid(renovate: Renovate) -> None:
    done = renovate.validate()
    assert done.returncode == 0, done.stdout
    assert "Validating renovate.json" in done.stdout


def test_the_pattern_is_re2(renovate: Renovate, tmp_path: Path) -> None:
    # Renovate runs here without its native RE2, so Go's implementation, inside helm, judges the pattern.
    [manager] = json.loads((renovate.repository / "renovate.json").read_text())["customManagers"]
    [pattern] = manager["matchStrings"]
    pin = "# renovate: datasource=helm depName=a\r\n# version: 1.2.3"
    (tmp_path / "templates").mkdir()
    (tmp_path / "Chart.yaml").write_text("{apiVersion: v2, name: re2, version: 1.0.0}")
    (tmp_path / "templates" / "found.yaml").write_text(
        "found: {{ mustRegexFind .Values.pattern .Values.text | quote }}"
    )
    values = json.dumps({"pattern": pattern, "text": f"\ufeff{pin}\r\na: 1\r\n"})
    done = subprocess.run(
        ["helm", "template", tmp_path, "--values", "-"], input=values, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert yaml.safe_load(done.stdout) == {"found": f"\ufeff{pin}"}


def test_it_extracts_exactly_the_pins_that_talosmith_reads(renovate: Renovate) -> None:
    ours = [
        (pin.file, pin.datasource, pin.name, pin.version)
        for path in (renovate.repository / "bootstrap").glob("*.yaml")
        for pin in parse_pins(path.read_text(), f"bootstrap/{path.name}")
    ]
    theirs = [
        (dep["file"], dep["datasource"], dep["depName"], dep["currentValue"])
        for dep in renovate.dependencies("regex")
    ]
    assert sorted(theirs) == sorted(ours)
    assert len(ours) == 8


def test_it_follows_the_action_that_init_pins(tmp_path: Path) -> None:
    renovate, commit = Renovate(tmp_path / "cluster", tmp_path), "c" * 40
    new = ["--name=home", "--endpoint=https://192.0.2.10:6443", f"--action=example/talosmith@{commit}"]
    talosmith("init", renovate.repository, *new).expect(0)
    for folder in ("bootstrap", "deploy"):
        shutil.rmtree(renovate.repository / folder)
    with serve({}) as registry:
        renovate.look_up(registry)

    found = [dep for dep in renovate.dependencies("github-actions") if dep["depName"] == "example/talosmith"]
    followed = [(dep["datasource"], dep["currentValue"], dep["currentDigest"]) for dep in found]
    assert followed == [("github-digest", "main", commit)] * 2


def test_every_pin_chart_and_image_gets_a_bump(branches: list[Branch]) -> None:
    bumped = {name: version for branch in branches for _, name, version in branch.bumps}
    assert bumped == dict.fromkeys(BY_HAND | MAY_AUTOMERGE, NEWER)


def test_the_lvm_chart_and_driver_image_move_together(branches: list[Branch]) -> None:
    assert [branch.bumps for branch in branches if "lvm" in branch.name] == [
        {
            ("bootstrap/lvm-localpv-values.yaml", "lvm-localpv", NEWER),
            ("bootstrap/storage.yaml", "openebs/lvm-driver", NEWER),
        }
    ]


def test_what_can_take_the_cluster_down_is_never_merged_automatically(branches: list[Branch]) -> None:
    automatic = {name for branch in branches if branch.automerge for _, name, _ in branch.bumps}
    assert automatic == MAY_AUTOMERGE
