"""Valid objects of every built-in kind, and the types of their fields as a server publishes them."""

import functools
import re
from pathlib import Path

from support.manifests import thing
from talosmith.model import yaml
from talosmith.model.paths import lookup
from talosmith.programs.kubernetes import group_path


def _read(name):
    text = (Path(__file__).parents[1] / "compare" / name).read_text()
    return {
        (api_version, kind): samples
        for api_version, kinds in yaml.load(text, name).items()
        for kind, samples in kinds.items()
    }


SAMPLES = _read("samples.yaml")
ALL_SAMPLES = SAMPLES | _read("samples-switched-off.yaml")
NEEDED = [
    thing("v1", "ServiceAccount", "a", "default"),
    thing("v1", "ServiceAccount", "default", "default"),
    thing("storage.k8s.io/v1", "StorageClass", "growing", provisioner="a", allowVolumeExpansion=True),
]
"""What the samples refer to."""
EMPTY = {"array": [], "boolean": False, "integer": 0, "number": 0, "object": {}, "string": ""}
FILLED = {"boolean": True, "integer": 1, "number": 1, "string": "a"}


def discover(api):
    groups = api.get("/apis")["groups"]
    for api_version in [
        "v1",
        *(version["groupVersion"] for group in groups for version in group["versions"]),
    ]:
        for resource in api.get(group_path(api_version))["resources"]:
            if "/" not in resource["name"]:
                yield api_version, resource["kind"], {"create", "update"} <= set(resource["verbs"])


def bodies(api_version, kind):
    prefix = re.sub(r"\W", "-", api_version)
    return [
        {"apiVersion": api_version, "kind": kind, "metadata": {"name": f"{prefix}-{number}"}} | sample
        for number, sample in enumerate(ALL_SAMPLES[api_version, kind])
    ]


def fields(value, path=()):
    """Every mapping, list and scalar, with its path."""
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if path or key not in ("apiVersion", "kind", "metadata", "status"):
                yield from fields(item, (*path, key))


@functools.cache
def openapi(api, api_version):
    return api.get(f"/openapi/v3{group_path(api_version)}")["components"]["schemas"]


class Schemas:
    """The types of a kind's fields, as the server publishes them."""

    def __init__(self, api, api_version, kind):
        self.named = openapi(api, api_version)
        self.root = next(schema for name, schema in self.named.items() if name.endswith(f".{kind}"))

    def resolve(self, schema):
        name = schema.get("allOf", [schema])[0].get("$ref", "").rpartition("/")[2]
        return self.named.get(name, schema)

    def at(self, path):
        schema = self.root
        for step in path:
            child = (
                lookup(schema, "properties", step)
                or schema.get("items")
                or schema.get("additionalProperties")
            )
            schema = self.resolve(child or {})
        return schema

    def filled(self, schema):
        """Values that are not empty, and with luck valid."""
        schema = self.resolve(schema)
        if "enum" in schema:
            return schema["enum"]
        if schema.get("type") == "array":
            return [[item] for item in self.filled(schema["items"])]
        if properties := schema.get("properties"):
            names = schema.get("required") or list(properties)[:1]
            return [{name: self.filled(properties[name])[0] for name in names}]
        if "additionalProperties" in schema:
            return [{"cpu": "1"}]
        return [FILLED.get(schema.get("type"), 1)]
