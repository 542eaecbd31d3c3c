"""Small valid Kubernetes objects, for tests that break one thing in them."""

from talosmith.model import yaml


def thing(api_version, kind, name, namespace=None, *, labels=None, annotations=None, **fields):
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {k: v for k, v in metadata.items() if v},
        **fields,
    }


def namespace(name, level=None):
    return thing("v1", "Namespace", name, labels=level and {"pod-security.kubernetes.io/enforce": level})


def config_map(name, namespace="default", **fields):
    return thing("v1", "ConfigMap", name, namespace, **fields)


def workload(kind, name, namespace="default", *, app=None, image="example.com/app:1", pod=None, **spec):
    labels = {"app": app or name}
    pod = {"containers": [{"name": "main", "image": image}], **(pod or {})}
    if kind == "Job":
        template = {"spec": pod | {"restartPolicy": "Never"}}
        return thing("batch/v1", kind, name, namespace, spec={"template": template, **spec})
    template = {"metadata": {"labels": labels}, "spec": pod}
    return thing(
        "apps/v1",
        kind,
        name,
        namespace,
        spec={"selector": {"matchLabels": labels}, "template": template, **spec},
    )


def crd(kind, fields=("size",), **spec):
    """In example.com/v1. Its fields are numbers, and a CEL rule keeps `size` under 10."""
    schema = {
        "type": "object",
        "properties": {name: {"type": "integer"} for name in fields},
        "x-kubernetes-validations": [{"rule": "self.size < 10", "message": "size must be under 10"}],
    }
    root = {"openAPIV3Schema": {"type": "object", "properties": {"spec": schema}}}
    plural = f"{kind.lower()}s"
    spec = {
        "group": "example.com",
        "scope": "Namespaced",
        "names": {"kind": kind, "plural": plural},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": root}],
        **spec,
    }
    return thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", f"{plural}.example.com", spec=spec)


def custom(kind, name, namespace="default", **spec):
    return thing("example.com/v1", kind, name, namespace, spec={"size": 1, **spec})


def application(name, *options, labels=None):
    """For deploy/NAME."""
    spec = {
        "source": {"repoURL": "https://example.com/cluster.git", "path": f"deploy/{name}"},
        "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
        "syncPolicy": {"syncOptions": list(options), "managedNamespaceMetadata": {"labels": labels or {}}},
    }
    return thing("argoproj.io/v1alpha1", "Application", name, "default", spec=spec)


def stream(*bodies):
    return yaml.dump_all(bodies).encode()
