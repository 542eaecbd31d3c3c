"""The manifests that a node serves, as the real talosctl shows them."""

import json
from datetime import timedelta

import pytest

from support import go_yaml
from support.commands import program
from support.site import settings
from support.talos_api import TalosApi
from support.talos_node import TalosNode
from talosmith.model import yaml
from talosmith.model.versions import Version
from talosmith.programs.talos_node import NodeClient
from talosmith.repo.repository import Repository
from talosmith.talos import served
from talosmith.talos.config import MachineConfig

TALOS = Version(1, 12, 6)
TABBED = json.dumps("\tfirst\nsecond\n")
TEXTS = ("\na\nb", " a\nb", "  a\n  b\n", "\n  a\nb\n", "\ta\nb", "\n\ta\n", "  a\n# b\n", "a\n\n", " a \nb")


def parsed(text):
    return MachineConfig.parse(text, "cp1")


def thing(name, **fields):
    return {"apiVersion": "example.com/v1", "kind": "Thing", "metadata": {"name": name}, **fields}


def config(*bodies, **cluster):
    inline = [{"name": body["metadata"]["name"], "contents": json.dumps(body)} for body in bodies]
    return yaml.dump({"machine": {"type": "controlplane"}, "cluster": {"inlineManifests": inline, **cluster}})


@pytest.fixture
def lone(repo, authorities):
    """A node without Kubernetes, and a client of it."""
    node = TalosNode("cp1", "192.0.2.11", config())
    with TalosApi(authorities.talos, [node]) as api:
        repo.configure(
            nodes=[{"name": "cp1", "role": "controlplane", "address": node.address}],
            access={"talos": api.address},
        )
        cluster = Repository.open(repo.root).cluster
        talosconfig = authorities.talosconfig("test", timedelta(hours=1))
        yield node, NodeClient(cluster, cluster.nodes[0], lambda lifetime: talosconfig, (1, 12))


def test_the_stand_in_writes_texts_as_talosctl_does():
    pods = [{"field": text, "items": [text], "nested": {"field": text}} for text in TEXTS]
    source = json.dumps({"version": "v1alpha1", "machine": {"pods": pods}})

    real = program("talosctl", "machineconfig", "patch", "/dev/stdin", "-p", "debug: true", stdin=source)

    assert go_yaml.marshal({"machine": {"pods": pods}}).partition("\n")[2].replace('"', "") in real.replace(
        '"', ""
    )


@pytest.mark.parametrize("talos", ["v1.12.6", "v1.13.9"])
def test_no_text_makes_a_node_seem_to_lag(lone, talos):
    node, client = lone
    places = [place for text in TEXTS for place in ([text], {"field": text})]
    bodies = [thing(f"t{number:02}", spec=place) for number, place in enumerate(places)]
    node.talos = talos
    node.boot(config(*bodies))

    found = client.manifests()

    assert found["99-t00"] is None
    assert found["99-t04"][0]["spec"] == ["a\nb\n"]
    assert served.lag(found, parsed(node.running), TALOS, {}) is None
    objects = served.to_be_served(found, parsed(node.running), TALOS, {})
    assert [each.body for each in objects] == bodies


def test_old_manifests_are_told_in_and_after_an_unprintable_one(lone):
    node, client = lone
    broken, shifted = thing("a", args=["\nrun\n"]), thing("b", args=["  one\n  two\n"])
    node.boot(config(broken, shifted))
    found = client.manifests()

    def lag(*bodies):
        return served.lag(found, parsed(config(*bodies)), TALOS, {})

    assert lag(broken, shifted) is None
    assert lag(thing("a", args=["run\n"], data={"harmless": "\ntext\n"}), shifted).endswith("the new a yet")
    assert lag(broken, thing("b", args=["  one\n  two\n  three\n"])).endswith("the new b yet")
    assert lag(shifted) == lag(broken) == "it still lists 1 manifest that git no longer has"


def test_an_unprintable_download_is_read_from_its_source(lone):
    node, client = lone
    url, body = "http://127.0.0.1:9/things.yaml", thing("far", args=["\nrun\n"])
    node.downloads[url] = json.dumps(body)
    node.boot(config(extraManifests=[url]))
    running, found = parsed(node.running), client.manifests()

    assert found == {f"99-{url}": None}
    assert served.lag(found, running, TALOS, {f"99-{url}": [body]}) is None
    assert [each.body for each in served.to_be_served(found, running, TALOS, {f"99-{url}": [body]})] == [body]


def test_a_config_that_starts_with_white_space_is_read_whole(lone):
    node, client = lone
    node.boot("\n  # by hand\n" + config(thing("a", args=["\tx\ny"])))

    assert client.configs().running == node.running


def test_a_tab_is_synced_in_and_out_again(site):
    site.repo.write("bootstrap/app.yaml", settings("low") + "---\n" + settings("low", "dropped"))
    node = site.start()
    site.repo.write("bootstrap/app.yaml", settings(TABBED) + "---\n" + settings("low", "dropped"))
    node.slow_reads = 2

    site.apply("--yes").expect(0, "No drift")
    assert site.live("ConfigMap", "settings")["data"] == {"level": json.loads(TABBED)}

    site.repo.write("bootstrap/app.yaml", settings("high"))
    node.applied.clear()
    node.slow_reads = 5

    done = site.apply("--yes").expect(0, "No drift")
    left = done.text.partition("Left in the cluster")[2].partition("Steps")[0]
    assert "ConfigMap/default/dropped" in left and "ConfigMap/default/settings" not in left
    assert site.live("ConfigMap", "settings")["data"] == {"level": "high"}


def test_what_a_newer_node_changes_as_it_creates_objects_is_no_lag(site):
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole"}
    role["metadata"] = {"name": "served:reader", "namespace": "stray"}
    text = config(role, {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "bare"}})

    node = TalosNode("cp1", "192.0.2.11", text, cluster=site.cluster, talos="v1.13.9")
    site.cluster.api.request("DELETE", "/apis/rbac.authorization.k8s.io/v1/clusterroles/served:reader")

    listing = site.live("ConfigMap", "talos-bootstrap-manifests-inventory", namespace="kube-system")
    assert set(listing["data"]) == {
        "_served__reader_rbac.authorization.k8s.io_ClusterRole",
        "default_bare__ConfigMap",
    }
    assert served.lag(node.manifests, parsed(text), TALOS, {}) is None
