"""Node groups, folders of patches, and a node's own installer."""

import pytest

from support.fleet import sysctl
from support.manifests import config_map
from talosmith.model import yaml

NODES = [
    {"name": "cp1"},
    {"name": "w1", "role": "worker", "groups": ["storage", "gpu"]},
    {"name": "w2", "role": "worker", "groups": ["gpu", "storage"]},
]


def files(repo, node, *flags):
    return [each["file"] for each in repo.run("files", node, "--format", "json", *flags).expect(0).findings]


def test_patches_apply_in_the_order_that_files_lists(repo):
    repo.configure(nodes=NODES)
    order = [
        "talos.yaml.j2",
        "talos.d/10-a.yaml.j2",
        "talos.d/20-b/c.yml",
        "talos.d/30-d.sops.yaml",
        "talos-worker.yaml",
        "talos-worker.d/x.yaml",
        "talos-group-storage.d/x.yaml",
        "talos-group-gpu.yaml",
        "talos-group-gpu.yaml.j2",
        "talos-node-w1.yaml",
        "talos-node-w1.d/x.yaml",
    ]
    for name in order:
        save = repo.encrypt if ".sops." in name else repo.write
        save(f"bootstrap/{name}", f"machine:\n  kernel:\n    modules: [name: {name}]\n")
    repo.write("bootstrap/talos.d/README.md", "Notes.\n")

    assert "stray" not in repo.render().expect(0).text

    def applied(node):
        return [each["name"] for each in repo.config(node)[0]["machine"]["kernel"]["modules"]]

    assert applied("w1") == order
    assert applied("w2") == [*order[:6], *order[7:9], order[6]]
    assert applied("cp1") == order[:4]
    assert files(repo, "w1") == [f"bootstrap/{name}" for name in ("cluster.yaml", "talos.yaml", *order)]


def test_files_says_where_a_field_is_set(repo, no_key):
    repo.configure(nodes=NODES[:2], vars={"level": 5})
    repo.write("bootstrap/talos-group-storage.yaml", sysctl("vm.swappiness", 1))
    repo.write("bootstrap/talos-group-gpu.yaml.j2", "# GPUs\n{% include 'parts/swap.yaml' %}")
    repo.write("bootstrap/parts/swap.yaml", sysctl("vm.swappiness", "{{ vars.level }}"))
    repo.encrypt("bootstrap/talos-node-w1.sops.yaml", "machine:\n  env:\n    password: hunter2\n")

    shown = repo.run("files", "w1", "--field", "vm.swappiness").expect(0).out

    assert shown.split("\n")[:3] == [
        "Talos patches",
        '1. bootstrap/talos-group-storage.yaml:3: machine.sysctls.vm.swappiness: "1"',
        '2. bootstrap/parts/swap.yaml:3: machine.sysctls.vm.swappiness: "5"',
    ]
    repo.run("files", "w1", "--field", "/machine/env").expect(0, "machine.env.password: <secret>")
    repo.run("files", "cp1", "--field", "vm.swappiness").expect(0, "No file sets")
    assert files(repo, "w1", "--field", "vars.level") == ["bootstrap/cluster.yaml"]
    repo.run("files").expect(2, "name one of: cp1, w1")


@pytest.mark.parametrize(
    "name", ["talos-group-gpus.yaml", "talos-group-gpus.d/a.yaml", "talos-group-gpus.yaml.j2"]
)
def test_a_group_that_no_node_has_is_refused(repo, name):
    repo.configure(nodes=[{"name": "cp1", "groups": ["gpu"]}])
    repo.write("bootstrap/talos-group-gpu.yaml", "")
    repo.write(f"bootstrap/{name}", sysctl("a.b", 1))

    repo.render().expect(
        2, f"bootstrap/{name}: no node in cluster.yaml has the group gpus", "did you mean 'gpu'"
    )


def test_a_group_with_no_file_is_refused(repo):
    repo.write(
        "bootstrap/cluster.yaml", repo.read("bootstrap/cluster.yaml") + "nodes:\n- name: a\n  groups: [gpu]\n"
    )

    repo.render().expect(2, "cluster.yaml:5: the group gpu has no patch file", "talos-group-gpu.yaml")


def test_manifests_stay_manifests_whatever_their_name(repo):
    names = ("talos-vars", "talos-group-admins")
    for name in names:
        repo.write(f"bootstrap/{name}.yaml", yaml.dump(config_map(name)))
    repo.write("bootstrap/talos-group-later.yaml", "# nothing yet\n")

    assert repo.objects().keys() == {f"ConfigMap/default/{name}" for name in names}


def test_a_node_may_have_its_own_installer(repo):
    secure = "factory.talos.dev/metal-installer-secureboot"
    repo.configure(nodes=[{"name": "a"}, {"name": "b", "installer": secure, "schematic": "c" * 64}])

    repo.render().expect(0)

    images = [repo.config(name)[0]["machine"]["install"]["image"] for name in "ab"]
    assert images == ["ghcr.io/siderolabs/installer:v1.12.6", f"{secure}/{'c' * 64}:v1.12.6"]


def test_a_change_to_a_group_reaches_its_nodes_alone(repo):
    repo.configure(stamp=True, nodes=[NODES[0], {"name": "w1", "role": "worker", "groups": ["gpu"]}])
    repo.write("bootstrap/talos-group-gpu.d/a.yaml", sysctl("a.b", 1))
    repo.commit()
    repo.write("bootstrap/talos-group-gpu.d/a.yaml", sysctl("a.b", 2))

    outcome = repo.run("diff", "--format", "json").expect(1)

    (change,) = outcome.of("config-changed")
    assert (change["message"][:3], change["file"]) == ("w1:", "bootstrap/talos-group-gpu.d/a.yaml")
    assert "cp1.yaml" not in outcome.out
