"""Objects for tests of what Argo CD applies."""

from talosmith.model import yaml

GIT = "https://git.example.com/cluster.git"
_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
APPLICATIONS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "applications.argoproj.io"},
    "spec": {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": "Application", "plural": "applications"},
        "versions": [{"name": "v1alpha1", "served": True, "storage": True, "schema": _ANYTHING}],
    },
}
"""A CRD that a real API server takes."""


def thing(kind, name, namespace=None, api="v1", **fields):
    metadata = {"name": name, **({"namespace": namespace} if namespace else {}), **fields.pop("metadata", {})}
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **fields}


def save(repo, path, *objects):
    repo.write(path, yaml.dump_all(objects).encode())


def crd(group, kind, schema=None, scope="Namespaced"):
    schema = schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    versions = [{"name": "v1", "served": True, "schema": {"openAPIV3Schema": schema}}]
    spec = {"group": group, "names": {"kind": kind}, "scope": scope, "versions": versions}
    return thing(
        "CustomResourceDefinition", f"{kind.lower()}s.{group}", api="apiextensions.k8s.io/v1", spec=spec
    )


def application(name, namespace, *, create=True, **spec):
    spec |= {
        "destination": {"namespace": namespace},
        "syncPolicy": {"syncOptions": ["CreateNamespace=true"] * create},
    }
    return thing("Application", name, "default", "argoproj.io/v1", spec=spec)


def application_set(generator, name, path, *, go=True, create=True):
    template = application(name, name, create=create, source={"repoURL": GIT, "path": path})
    spec = {"goTemplate": go, "generators": [generator], "template": template}
    return thing("ApplicationSet", "apps", "default", "argoproj.io/v1", spec=spec)


def hand_over(repo, *applications, create=True):
    """Talos applies these, or else an ApplicationSet with an app for each folder of deploy/."""
    generator = {"git": {"repoURL": GIT, "directories": [{"path": "deploy/*"}]}}
    default = application_set(generator, "{{ .path.basename }}", "{{ .path.path }}", create=create)
    kinds = [crd("argoproj.io", kind) for kind in ("Application", "ApplicationSet")]
    save(repo, "bootstrap/argocd.yaml", *kinds, *(applications or [default]))
