"""What changes a stamp, and what does not."""

import pytest

from support.commands import program, talosmith
from support.site import settings
from talosmith.repo.repository import Repository
from talosmith.snapshot.stamps import digests, node_stamp
from talosmith.talos.config import MachineConfig
from talosmith.talos.stamps import node_patch

NODES = [
    {"name": "cp1"},
    {"name": "w1", "role": "worker", "vars": {"zone": "a"}},
    {"name": "w2", "role": "worker"},
]
TEMPLATE = """\
machine:
  nodeLabels: {zone: {{ node.vars.zone | default('none') }}, app: '{{ charts.app.appVersion }}'}
"""
VALUES, WORKER = "bootstrap/app-values.yaml", "bootstrap/talos-worker.yaml.j2"


@pytest.fixture
def stamped(repo):
    repo.configure(stamp=True, nodes=NODES, externalManifests={"crds": "http://127.0.0.1:9/1.yaml"})
    repo.chart("app", values="a: 1\nb: two\n")
    repo.write("bootstrap/my settings.yaml", settings("low"))
    repo.write(WORKER, TEMPLATE)
    return repo


def stamps(repo):
    repository = Repository.open(repo.root)
    return {node.name: node_stamp(repository, node) for node in repository.cluster.nodes} | digests(
        repository
    )


def changed(repo, change):
    before = stamps(repo)
    change()
    return {key for key, _ in before.items() ^ stamps(repo).items()}


def test_a_change_reaches_only_its_own_stamps(stamped):
    repo, everyone = stamped, {"cp1", "w1", "w2"}
    secret = settings("low").replace("ConfigMap", "Secret")
    for expected, change in [
        (everyone, lambda: repo.talos("machine: {sysctls: {a: b}}\n")),
        (everyone, lambda: repo.configure(endpoint="https://192.0.2.11:6443")),
        (everyone, lambda: program("sops", "rotate", "-i", repo.root / "bootstrap/talos-secrets.sops.yaml")),
        ({"w1", "w2"}, lambda: repo.edit(WORKER, "zone:", "area:")),
        ({"w1"}, lambda: repo.edit("bootstrap/cluster.yaml", "zone: a", "zone: b")),
        ({"w2"}, lambda: repo.write("bootstrap/talos-node-w2.yaml", "debug: true\n")),
        (
            {"cp1", "talos"},
            lambda: repo.write("bootstrap/talos-controlplane.yaml", "cluster: {proxy: {mode: ipvs}}"),
        ),
        ({"app"}, lambda: repo.edit(VALUES, "a: 1", "a: '1'")),
        ({"app"}, lambda: repo.configure(charts={"app": {"namespace": "other"}})),
        ({"app", "w1", "w2"}, lambda: repo.edit(VALUES, "1.0.0", "1.0.1")),
        ({"external.crds"}, lambda: repo.edit("bootstrap/cluster.yaml", "1.yaml", "2.yaml")),
        ({"my__settings"}, lambda: repo.remove("bootstrap/my settings.yaml")),
        ({"login"}, lambda: repo.encrypt("bootstrap/login.sops.yaml", secret)),
        ({"login"}, lambda: repo.encrypt("bootstrap/login.sops.yaml", secret.replace("low", "top"))),
    ]:
        assert changed(repo, change) == expected


def test_spelling_changes_no_stamp(stamped):
    repo = stamped
    repo.talos("machine:\n  token: abcdef.0123456789abcdef\n", secret=True)

    def respell():
        repo.edit(VALUES, "a: 1\nb: two\n", "b: 'two'  # why\na: 1\n---\n")
        repo.edit(VALUES, "version: 1.0.0", "version: v1.0.0")
        repo.edit(WORKER, "machine", "{# why #}# why\nmachine")
        repo.edit("bootstrap/talos.sops.yaml", "v1.34.3", "v1.34.4\n# why")
        repo.edit("bootstrap/talos.sops.yaml", "v1.12.6", "v1.12.7")
        repo.configure(
            charts={"app": {"namespace": "app", "forbid": ["Secret"]}}, access={"talos": "127.0.0.1"}
        )
        for path in (repo.root / "bootstrap").iterdir():
            path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))

    assert changed(repo, respell) == set()


def test_a_stamp_stays_the_same_in_every_release(stamped):
    stamped.remove("bootstrap/talos-secrets.sops.yaml")
    found = {key: digest[:12] for key, digest in stamps(stamped).items() if key != "w2"}
    assert found == {
        "cp1": "9c71b23571f2",
        "w1": "5188d92132aa",
        "app": "81fc36c57f84",
        "my__settings": "5c02dfd104c8",
        "external.crds": "dd404637f032",
    }


def test_a_render_holds_the_same_stamps_with_and_without_the_key(stamped):
    repo = stamped
    repo.talos("machine: {nodeAnnotations: {mine: kept}, env: {token: marker}}\n", secret=True)
    repo.write("bootstrap/zzz.yaml", settings("low", "last"))
    for flags, suffix in (([], ""), (["--keyless"], ".keyless")):
        repo.render(*flags).expect(0)
        *_, (config_map,) = repo.inline(f"cp1{suffix}").values()
        configs = {name: MachineConfig(repo.config(name + suffix)) for name in ("cp1", "w1", "w2")}
        assert {name: config.stamp for name, config in configs.items()} | config_map["data"] == stamps(repo)
        assert list(repo.inline(f"cp1{suffix}")) == sorted(repo.inline(f"cp1{suffix}"))
        assert configs["w1"].tree["machine"]["nodeAnnotations"] == {"mine": "kept"}


def test_the_typed_shape_has_the_stamp_in_its_node_document():
    (document,) = node_patch("digest", (1, 14))
    assert document["kind"] == "KubeNodeConfig" and document["annotations"] == {"talosmith/config": "digest"}
    assert MachineConfig([document]).stamp == "digest" and "digest" not in str(MachineConfig([document]).tree)


def test_diff_has_no_line_for_a_stamp(stamped):
    repo = stamped
    repo.commit()
    repo.edit(WORKER, "zone:", "area:")
    repo.edit("bootstrap/my settings.yaml", "low", "high")
    assert "talosmith" not in repo.run("diff").expect(1).out.replace("talosmith render", "")

    repo.commit()
    repo.edit(VALUES, "a: 1", "a: 1\n# why")
    assert repo.run("diff", "--format=json").expect(0).findings == []
    repo.write("bootstrap/talos-node-w2.yaml", "debug: false\n")
    outcome = repo.run("diff").expect(0, "No differences", "The stamps change", "config to w2 (no reboot)")
    assert "upgrade-k8s" not in outcome.out


def test_adoption_leaves_the_stamps_of_an_earlier_render_behind(repo, tmp_path):
    repo.configure(stamp=True)
    repo.render().expect(0)

    talosmith("init", tmp_path / "new", "--from-config", repo.out / "controlplane.yaml").expect(0)

    texts = "".join(path.read_text() for path in (tmp_path / "new/bootstrap").glob("*.yaml"))
    assert "talosmith/config" not in texts and "talosmith-rendered" not in texts
