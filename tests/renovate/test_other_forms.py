"""Real Renovate on what users write and the reference cluster does not have."""

import shutil
from pathlib import Path

import pytest

from renovate.harness import Renovate
from renovate.registry import serve
from talosmith.model.pins import parse_pins

CONFIG = Path(__file__).parents[2] / "renovate.json"
TALOS = "# renovate: datasource=github-releases depName=siderolabs/talos\n# version: {}\nmachine: {{}}\n"
ALPHAS = ["v1.15.0-alpha.1", "v1.15.0-alpha.10", "v1.15.0-alpha.2", "v1.15.0-alpha.9"]
OFFERED = {
    "talos": ["v1.13.0", "v1.13.1", "v1.14.0-alpha.10", "v1.14.0-beta.0", "v1.14.0-rc.1", *ALPHAS],
    "widget": ["1.0.0", "1.1.0"],
}
BOOTSTRAP = {
    "talos.yaml": TALOS.format("v1.15.0-alpha.2"),
    "talos.sops.yml": TALOS.format("v1.14.0-alpha.10"),
    "talos.yaml.j2": TALOS.format("v1.13.0"),
    "oci-values.yml": (
        "# renovate: datasource=docker depName=registry.example.com/charts/widget\n# version: 1.0.0\na: 1\n"
    ),
    "windows-values.sops.yaml": (
        "\ufeff# renovate: datasource=helm depName=widget registryUrl=https://charts.example.com/\r\n"
        "# version: '1.0.0'\r\na: 1\r\n"
    ),
    "spacious-values.yaml": (
        "---\n# Before.\n #renovate:\tdatasource=helm  depName=alias packageName=widget"
        " registryUrl=https://charts.example.com/ versioning=semver extractVersion=^(?<version>.+)$ \n"
        '#\tversion:  "1.0.0" # held back\n# After.\na: 1\n'
    ),
}
DEPLOY = {
    "plain/deployment.yml": """\
apiVersion: apps/v1
kind: Deployment
metadata:
  name: widget
spec:
  template:
    spec:
      containers:
        - name: widget
          image: registry.example.com/widget:1.0.0
""",
    "kustomized/kustomization.yaml": "images:\n  - name: registry.example.com/widget\n    newTag: 1.0.0\n",
    "chart/Chart.yaml": """\
apiVersion: v2
name: umbrella
version: 0.1.0
dependencies:
  - name: widget
    version: 1.0.0
    repository: https://charts.example.com/
""",
    "chart/values.yaml": "image:\n  repository: registry.example.com/widget\n  tag: 1.0.0\n",
}


@pytest.fixture(scope="module")
def renovate(tmp_path_factory: pytest.TempPathFactory) -> Renovate:
    renovate = Renovate(tmp_path_factory.mktemp("forms"), tmp_path_factory.mktemp("scratch"))
    shutil.copy(CONFIG, renovate.repository)
    for folder, files in {"bootstrap": BOOTSTRAP, "deploy": DEPLOY}.items():
        for name, text in files.items():
            path = renovate.repository / folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
    with serve(OFFERED) as registry:
        renovate.look_up(registry)
    return renovate


@pytest.fixture(scope="module")
def bumps(renovate: Renovate) -> list[tuple[str, str]]:
    """Each proposal, as its file and new version."""
    return [
        (dep["file"], update["newValue"])
        for manager in ("regex", "kubernetes", "kustomize", "helmv3", "helm-values")
        for dep in renovate.dependencies(manager)
        for update in dep["updates"]
    ]


@pytest.mark.parametrize("name", BOOTSTRAP)
def test_it_extracts_the_pin_that_talosmith_reads(renovate: Renovate, name: str) -> None:
    [pin] = parse_pins(BOOTSTRAP[name], name)
    [dep] = [dep for dep in renovate.dependencies("regex") if dep["file"] == f"bootstrap/{name}"]
    assert (dep["datasource"], dep["depName"], dep["currentValue"]) == (pin.datasource, pin.name, pin.version)
    assert dep["packageName"] == (pin.package_name or pin.name)
    assert dep.get("registryUrls", [None]) == [pin.registry_url]


@pytest.mark.parametrize(
    "file",
    [
        *(f"bootstrap/{name}" for name in BOOTSTRAP if "-values" in name),
        *(f"deploy/{name}" for name in DEPLOY),
    ],
)
def test_charts_and_images_get_their_bump(bumps: list[tuple[str, str]], file: str) -> None:
    assert [version for bumped, version in bumps if bumped == file] == ["1.1.0"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        pytest.param("talos.yaml", "v1.15.0-alpha.10", id="alpha.10 follows alpha.9"),
        pytest.param("talos.sops.yml", "v1.14.0-rc.1", id="rc follows beta and alpha"),
        pytest.param("talos.yaml.j2", "v1.13.1", id="a stable pin is offered no pre-release"),
    ],
)
def test_talos_is_ordered_as_semver(bumps: list[tuple[str, str]], name: str, expected: str) -> None:
    assert [version for bumped, version in bumps if bumped == f"bootstrap/{name}"] == [expected]
