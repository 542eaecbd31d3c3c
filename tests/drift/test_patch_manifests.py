"""Objects that a patch inlines or downloads are Talos's as much as those of a file."""

import pytest

from support.cluster import wait_for
from support.manifests import config_map, stream, thing
from talosmith.model import yaml

URL = "http://127.0.0.1:9/extra.yaml"


@pytest.fixture(params=["inlined", "downloaded"])
def bodies(request, site):
    """A ConfigMap, and a ServiceAccount that names no namespace. Both are in the cluster."""
    settings, account = config_map(site.name, data={"level": "low"}), thing("v1", "ServiceAccount", site.name)
    text = stream(settings, account).decode()
    if request.param == "inlined":
        cluster = {"inlineManifests": [{"name": "extra", "contents": text}]}
    else:
        cluster = {"extraManifests": [URL]}
        site.repo.vendor_manifest(URL, text)
    site.repo.write("bootstrap/talos-controlplane.yaml", yaml.dump({"cluster": cluster}).encode())
    site.cluster.load([settings, thing("v1", "ServiceAccount", site.name, "default")])
    return settings, account


def test_a_deleted_object_is_missing_and_an_edited_one_has_changed(site, bodies):
    site.drift().expect(0, "2 objects compared")

    site.cluster.kubectl("--namespace=default", "delete", "serviceaccount", site.name)
    site.cluster.load([bodies[0] | {"data": {"level": "high"}}], "replace", "kubectl-edit")

    errors = site.errors()
    assert errors.keys() == {("ServiceAccount", None), ("ConfigMap", "/data/level")}
    assert errors["ServiceAccount", None]["rule"] == "missing"


def test_the_printed_roles_cover_them(site, bodies):
    user, token = site.cluster.account()
    kubeconfig = site.cluster.kubeconfig_for({"token": token})
    site.repo.run("drift", "--kubeconfig", kubeconfig).expect(2, "2 unreadable")

    printed = site.repo.run("drift", "--print-rbac", user).expect(0).out
    site.cluster.load(yaml.load_all(printed, ""), "replace")

    wait_for(lambda: site.repo.run("drift", "--kubeconfig", kubeconfig).code == 0)
    site.repo.run("drift", "--kubeconfig", kubeconfig).expect(0, "No drift: 2 objects compared")
