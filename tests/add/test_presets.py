import re
import shutil
from pathlib import Path

from support.commands import program, talosmith
from support.leaks import LeakWatch
from talosmith.commands.add.choose import missing_needs
from talosmith.commands.add.draft import Draft
from talosmith.commands.add.presets import all_presets, reference
from talosmith.model import pins, yaml
from talosmith.talos.config import MachineConfig
from talosmith.writing.scaffold import fill_in

ANSWER = "https://marker.example.com/8d1f"
LIKE_A_TEMPLATE = "https://marker.example.com/[= 8d1f =]/REPLACE-WITH-YOUR-KEY"
NAMES = {"name": "test", "endpoint": "x", "address": "x", "repository": "me/home"}


def add_preset(repo, add, name, *flags, answer=ANSWER):
    preset = all_presets()[name]
    questions = sum(len(each.asks) for each in (*missing_needs(Draft(repo.root), preset), preset))
    return add(name, "--yes", *flags, stdin=f"{answer}\n" * questions).expect(0).out


def add_all(repo, add, answer=ANSWER):
    added = set()
    for name in all_presets():
        if name not in added:
            said = add_preset(repo, add, name, answer=answer)
            added |= set(re.findall(r"^added (\S+):", said, re.MULTILINE))
    assert added == set(all_presets())


def test_list_needs_no_repository_and_the_manual_shows_it(tmp_path):
    lines = talosmith("-C", tmp_path, "add", "--list").expect(0).out.splitlines()
    assert "\n".join(lines) in (Path(__file__).parents[2] / "docs/adding.md").read_text()
    assert [line.split()[0] for line in lines[1:]] == list(all_presets())
    assert any(line.split()[:3] == ["cilium", "1.20.0", "bootstrap"] for line in lines)


def test_the_presets_rebuild_the_reference_cluster_without_a_key(repo, add, no_key, monkeypatch):
    repo.commit()
    repo.git("remote", "add", "origin", "git@github.com:me/home.git")
    add_all(repo, add, LIKE_A_TEMPLATE)

    # Who may log in is not a component.
    left_out = ("apiserver-rbac.yaml", "talos-controlplane.yaml", "render.py", "cluster.yaml", "talos.yaml")
    for path, template in reference().items():
        if path.startswith(("bootstrap/", "deploy/")) and not path.endswith(left_out):
            assert ".sops." in path or repo.read(path) == fill_in(template, path, NAMES)
            assert (repo.root / path).exists()
    ours = yaml.load(repo.read("bootstrap/cluster.yaml"), "")
    theirs = yaml.load(fill_in(reference()["bootstrap/cluster.yaml"], "", NAMES), "")
    assert theirs["charts"].items() <= ours["charts"].items()
    ours["check"]["secrets"].remove("Secret/gitlab/gitlab-*")
    for key in theirs.keys() - {"name", "endpoint", "configVersion", "stamp", "nodes", "charts"}:
        assert ours[key] == theirs[key]
    texts = repo.read("bootstrap/talos.yaml"), reference()["bootstrap/talos.yaml"]
    assert (
        len({frozenset((pin.name, pin.version) for pin in pins.parse_pins(text, "")) for text in texts}) == 1
    )
    ours, theirs = (yaml.load(repo.read(f"deploy/{n}/application.yaml"), "") for n in ("loki", "reloader"))
    assert ours["spec"]["syncPolicy"] == theirs["spec"]["syncPolicy"]

    files = list(repo.root.glob("*/**/*.yaml"))
    assert not [each for each in files if re.search("marker|AGE-SECRET|REPLACE-WITH", each.read_text())]
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(repo.key_file))
    assert yaml.load(repo.decrypt("bootstrap/kwatch-values.sops.yaml"), "")["config"]["alert"] == {
        "slack": {"webhook": LIKE_A_TEMPLATE}
    }
    cluster_key = yaml.load_all(repo.decrypt("bootstrap/sops-age.sops.yaml"), "")[1]["stringData"]["keys.txt"]
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    monkeypatch.setenv("SOPS_AGE_KEY", cluster_key)
    harbor = yaml.load(repo.decrypt("deploy/harbor/secrets.sops.yaml"), "")["spec"]["secretTemplates"][0]
    assert re.fullmatch(r"harbor_registry_user:\$2a\$\S{56}", harbor["stringData"]["REGISTRY_HTPASSWD"])
    recipient = program("age-keygen", "-y", stdin=cluster_key).strip()
    assert not [each for each in files if each.parent.name == "bootstrap" and recipient in each.read_text()]


def test_needs_are_offered_and_found_under_other_names(repo, add, snapshot):
    before = snapshot()
    add("reloader").expect(2, "needs gateway-api, argocd", "--yes")
    add("oauth2-proxy", "--yes", stdin="one\n").expect(
        2, "must give 4 secrets", "oauth2-proxy: the OIDC client ID"
    )
    assert snapshot() == before
    add("gitops", "--repo", "http://127.0.0.1:9", "--chart", "argo-cd", "--version", "1.0.0").expect(0)
    add("argocd").expect(2, "under another name")
    add("reloader").expect(0)
    assert yaml.load(repo.read("deploy/reloader/application.yaml"), "")["metadata"]["namespace"] == "gitops"
    url = "https://github.com/kubernetes-sigs/gateway-api/releases/download/v1.2.0/standard-install.yaml"
    repo.configure(externalManifests={"mine": url})
    assert "gateway-api" not in add("cilium").expect(0).out


def test_an_encrypted_patch_gets_pins_and_keeps_its_settings(repo, add, no_key, monkeypatch):
    patch = (
        "machine: {features: {kubePrism: {enabled: true, port: 7000}}}\ncluster: {proxy: {disabled: true}}\n"
    )
    repo.talos(patch, secret=True)
    add("cilium", "--yes").expect(0, "sets machine.features.kubePrism differently")
    added = yaml.load_all(repo.read("bootstrap/talos.yaml.j2"), "")
    assert MachineConfig(added).tree == {"cluster": {"network": {"cni": {"name": "none"}}}}
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(repo.key_file))
    assert "depName=kubernetes-sigs/gateway-api" in repo.decrypt("bootstrap/talos.sops.yaml")


def test_a_preset_takes_a_version_and_a_namespace(repo, add):
    repo.vendor_chart("argo-cd", version="9.0.0")
    add("argocd", "--yes", "--version", "9.0.0", "--namespace", "gitops", stdin="x").expect(0, "10.1.1 only")
    add("reloader", "--version", "2.0.0", "--namespace", "123").expect(0, "the pin is unchecked")
    add("metrics-server", "--version", "3.0.0", "--namespace", "gitops").expect(0, "keeps its Pod Security")
    add("lvm-localpv", "--namespace", "kube-system").expect(0)

    releases = Draft(repo.root).repository().releases
    assert {
        name: (each.ref.version, each.options.namespace, bool(each.options.namespace_labels))
        for name, each in releases.items()
    } == {
        "argocd": ("9.0.0", "gitops", True),
        "lvm-localpv": ("1.5.0", "kube-system", False),
        "metrics-server": ("3.0.0", "gitops", False),
    }
    assert releases["lvm-localpv"].options.drop
    app = yaml.load(repo.read("deploy/reloader/application.yaml"), "")["spec"]
    assert (app["source"]["targetRevision"], app["destination"]["namespace"]) == ("2.0.0", "123")
    assert yaml.load(repo.read("deploy/reloader/namespace.yaml"), "")["metadata"]["name"] == "123"
    for file in repo.root.glob("*/**/*.yaml"):
        assert not re.search("namespace: (argocd|openebs|reloader)", file.read_text()), file


def test_secrets_that_a_chart_makes_are_declared_in_its_namespace(repo, add):
    repo.configure(check={"secrets": ["Secret/mine/token"]})
    add_preset(repo, add, "gitlab", "--namespace", "forge")
    declared = yaml.load(repo.read("bootstrap/cluster.yaml"), "")["check"]["secrets"]
    assert (declared[0], declared[-1]) == ("Secret/mine/token", "Secret/forge/gitlab-*")


def test_no_secret_of_a_preset_leaks(repo, tmp_path):
    watch = LeakWatch(tmp_path, "marker-51b7e0aa", "AGE-SECRET-KEY")
    watch.run(
        "-C", repo.root, "--offline", "add", "sops-secrets-operator", "--yes", stdin="marker-51b7e0aa"
    ).expect(0)


def mistakes(findings):
    """A preset asks for its secrets, and leaves a comment on what else the user has to fill in."""
    return [f for f in findings if f["severity"] != "note" and f["message"] != "a REPLACE comment is left"]


def test_every_preset_passes_check_and_rehearse(repo, add, public_charts, monkeypatch):
    monkeypatch.setenv("TALOSMITH_VENDOR", str(public_charts))
    repo.write("renovate.json", reference()["renovate.json"])
    add_all(repo, add)
    repo.render().expect(0)
    for command in ("check", "rehearse"):
        findings = repo.run(command, "--format", "json").expect(0).findings
        assert mistakes(findings) == []


def test_presets_pass_check_in_other_namespaces(repo, add, public_charts, monkeypatch):
    monkeypatch.setenv("TALOSMITH_VENDOR", str(public_charts))
    repo.write("renovate.json", reference()["renovate.json"])
    movable = [name for name, each in all_presets().items() if each.namespace and not each.fixed_namespace]
    for name in sorted(movable, key=lambda name: all_presets()[name].layer):
        add_preset(repo, add, name, "--namespace", f"my-{name}")
    findings = repo.run("check", "--format", "json").expect(0).findings
    assert mistakes(findings) == []


def test_each_preset_passes_with_only_what_it_needs(repo, add, public_charts, monkeypatch, tmp_path):
    monkeypatch.setenv("TALOSMITH_VENDOR", str(public_charts))
    repo.write("renovate.json", reference()["renovate.json"])
    shutil.copytree(repo.root, tmp_path / "bare")
    faults = []
    for name in all_presets():
        shutil.rmtree(repo.root)
        shutil.copytree(tmp_path / "bare", repo.root)
        add_preset(repo, add, name)
        faults += ((name, each) for each in mistakes(repo.run("check", "--format", "json").findings))
    assert faults == []
