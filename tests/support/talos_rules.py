"""What a node makes of its config, from Talos's source. It shares none of talosmith's knowledge of Talos."""

from talosmith.model import yaml
from talosmith.model.paths import lookup

_INVENTORY = "talos-bootstrap-manifests-inventory"
_CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
_OWNER = "config.k8s.io/owning-inventory"
_FIRST = ("Namespace", "CustomResourceDefinition")
_LIVE = """
    ca acceptedCAs time certSANs install network sysfs sysctls logging controlPlane kubelet kernel
    registries pods seccompProfiles nodeAnnotations nodeLabels nodeTaints
""".split()
_LIVE_FEATURES = "kubernetesTalosAPIAccess kubePrism hostDNS imageCache nodeAddressSortAlgorithm".split()


def main_document(documents):
    return next(document for document in documents if "kind" not in document)


def of_kind(documents, kind):
    return [document for document in documents if document.get("kind") == kind]


def read_at_boot(documents):
    """What Talos before 1.14 does not change without a reboot: `CanApplyImmediate`."""
    main = main_document(documents)
    machine = _without(main["machine"], _LIVE)
    if machine.get("features") is not None:
        machine["features"] = _without(machine["features"], _LIVE_FEATURES)
    return _without(main, ("debug", "cluster")) | {"machine": machine}


def manifest_sources(documents, minor):
    """The URLs and the inline texts of a control plane, each by its manifest's ID."""
    cluster = main_document(documents).get("cluster") or {}
    lists = [
        ("05" if minor < 14 else "99", lookup(cluster, "network", "cni", "urls")),
        ("30", lookup(cluster, "externalCloudProvider", "manifests")),
        ("99", cluster.get("extraManifests")),
    ]
    urls = {f"99-{typed['name']}": typed["url"] for typed in of_kind(documents, "KubeExternalManifestConfig")}
    urls |= {f"{priority}-{url}": url for priority, listed in lists for url in listed or ()}
    texts = {
        f"99-{typed['name']}": typed["manifest"] for typed in of_kind(documents, "KubeInlineManifestConfig")
    }
    texts |= {f"99-{entry['name']}": entry["contents"] for entry in cluster.get("inlineManifests") or ()}
    return urls, texts


def objects_in(text):
    documents = filter(None, yaml.load_all(text, "manifest"))
    return [body for document in documents for body in document.get("items", [document])]


def create_missing(cluster, bodies, minor):
    """One pass of ManifestApplyController. As that does, it changes the metadata of `bodies` in place."""
    path = f"{_CONFIG_MAPS}/{_INVENTORY}"
    inventory = dict(lookup(cluster.api.get(path), "data", default={})) if minor >= 13 else {}
    for body in sorted(bodies, key=_turn):
        kind, metadata = (body["apiVersion"], body["kind"]), body["metadata"]
        if not (resource := cluster.api.resource(*kind) or cluster.api.resource(*kind, refresh=True)):
            continue
        if resource.namespaced:
            metadata["namespace"] = metadata.get("namespace") or "default"
        elif minor >= 13:
            metadata.pop("namespace", None)
        if _inventory_key(body) in inventory:
            continue
        if not cluster.api.get(resource.path(metadata.get("namespace", ""), metadata["name"])):
            if minor >= 13:
                metadata["annotations"] = (metadata.get("annotations") or {}) | {_OWNER: _INVENTORY}
            response = cluster.write(body, "apply" if minor >= 13 else "create", "talos")
            if response.status in (400, 405, 422):
                continue
            if not response.ok and response.status != 409:  # such as a missing namespace: the pass ends
                inventory = {}
                break
        inventory[_inventory_key(body)] = ""
    if minor >= 13:
        metadata = {"name": _INVENTORY, "namespace": "kube-system"}
        listing = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": inventory}
        cluster.load([listing], "replace")


def _turn(body):
    first = body["kind"] in _FIRST
    return (_FIRST.index(body["kind"]), body["metadata"]["name"]) if first else (len(_FIRST), "")


def _inventory_key(body):
    group, metadata = body["apiVersion"].rpartition("/")[0], body["metadata"]
    name = metadata["name"].replace(":", "__")
    return f"{metadata.get('namespace', '')}_{name}_{group}_{body['kind']}"


def _without(mapping, keys):
    return {key: value for key, value in mapping.items() if key not in keys and value is not None}
