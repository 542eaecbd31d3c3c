"""Reading cluster.yaml against its JSON Schema."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from talosmith.model import yaml
from talosmith.model.cluster import (
    CONTROL_PLANE,
    ChartOptions,
    Cluster,
    DeclaredApp,
    Exemption,
    Node,
    Selector,
    StandInRule,
)
from talosmith.model.errors import InputError, did_you_mean
from talosmith.model.objects import Target
from talosmith.model.paths import ABSENT, FieldPath, lookup, parse_pointer, to_dotted
from talosmith.repo.files import SourceFile
from talosmith.repo.quick_schema import surely_valid

if TYPE_CHECKING:
    from jsonschema import ValidationError

SCHEMA = Path(__file__).with_name("cluster.schema.json")

_TYPE_NAMES = {"object": "a mapping", "array": "a list", "string": "text", "boolean": "true or false"}


class ClusterFile:
    def __init__(self, source: SourceFile) -> None:
        self.path = source.path
        self.value = yaml.load(source.text, source.path, yaml.Reader.STRICT) or {}
        documents = yaml.load_documents(source.text, source.path, yaml.Reader.STRICT)
        self._document = next((each for each in documents if each.value is not None), documents[0])
        self._validate()
        self.cluster = self._cluster()

    def line_of(self, path: FieldPath) -> int:
        return self._document.line_of(path)

    def error(self, path: FieldPath, message: str, fix: str | None) -> InputError:
        """An error about the entry at `path`."""
        return InputError(message, file=self.path, line=self.line_of(path), fix=fix)

    def _validate(self) -> None:
        schema = json.loads(SCHEMA.read_bytes())
        if surely_valid(self.value, schema, schema):
            return

        from jsonschema import Draft202012Validator

        errors = Draft202012Validator(schema).iter_errors(self.value)
        # A misspelt key also makes a required one go missing; the misspelling is the news.
        for error in sorted(errors, key=lambda each: each.validator != "additionalProperties"):
            raise self._explain(error)

    def _explain(self, error: "ValidationError") -> InputError:
        path: FieldPath = tuple(error.absolute_path)
        where = to_dotted(path) or "the file"
        schema: Any = error.schema
        value: Any = error.instance
        if error.validator == "additionalProperties":
            key = next(key for key in value if key not in schema["properties"])
            fix = (
                did_you_mean(key, schema["properties"])
                or f"the keys here are {', '.join(schema['properties'])}"
            )
            return self.error((*path, key), f"unknown key {to_dotted((*path, key))!r}", fix)
        if error.validator == "required":
            key = next(key for key in schema["required"] if key not in value)
            return self.error(path, f"{where} lacks the key {key!r}", f"add `{key}:`")
        if error.validator == "enum":
            message = f"{where} must be one of {', '.join(schema['enum'])}"
            return self.error(path, message, did_you_mean(str(value), schema["enum"]) or "choose one of them")
        if "propertyNames" in error.absolute_schema_path:
            return self.error((*path, value), f"{value!r} in {where} must be {schema['title']}", "rename it")
        types = schema.get("type", [])
        kind = types if isinstance(types, str) else next(iter(types), "")
        wanted = schema.get("title") or _TYPE_NAMES.get(kind)
        unquoted = kind == "string" and isinstance(value, bool | int | float)
        message = f"{where} must be {wanted}" if wanted else f"{where}: {error.message}"
        return self.error(
            path, message, "put it in quotes" if unquoted else "see docs/repository.md for the keys"
        )

    def _get(self, *path: str | int, default: Any = None) -> Any:
        return lookup(self.value, *path, default=default)

    def _items(self, *path: str) -> list[tuple[Any, int]]:
        """A list's entries, each with its line."""
        items = self._get(*path, default=[])
        return [(item, self._document.line_of((*path, index))) for index, item in enumerate(items)]

    def _cluster(self) -> Cluster:
        version = self._get("configVersion", default="").removeprefix("v").split(".")
        kubernetes = self._get("access", "kubernetes")
        if kubernetes and not kubernetes.startswith("https://"):
            has_port = ":" in kubernetes.rpartition("]")[2]
            kubernetes = f"https://{kubernetes}{'' if has_port else ':6443'}"
        return Cluster(
            name=self.value["name"],
            endpoint=self.value["endpoint"],
            config_version=(int(version[0]), int(version[1])) if len(version) > 1 else None,
            mode=self._get("mode", default="metal"),
            installer=self._get("installer"),
            stamp=self._get("stamp", default=False),
            nodes=self._nodes(),
            talos_access=_one_or_many(self._get("access", "talos")),
            kubernetes_access=kubernetes,
            skip=_one_or_many(self._get("skip")),
            charts={name: self._chart(name) for name in self._get("charts", default={})},
            external_manifests=self._get("externalManifests", default={}),
            drift_ignore=self._selectors("drift", "ignore"),
            drift_controllers=_one_or_many(self._get("drift", "controllers")),
            check_ignore=tuple(
                Exemption(
                    e["rule"],
                    Target(e["target"]) if "target" in e else None,
                    e.get("file"),
                    e.get("path"),
                    line,
                )
                for e, line in self._items("check", "ignore")
            ),
            check_secrets=tuple(map(Target, self._get("check", "secrets", default=[]))),
            scopes=self._get("scopes", default={}),
            stand_ins=tuple(
                StandInRule(e["file"], parse_pointer(e["path"]), e.get("format"), e.get("value"))
                for e in self._get("standIns", default=[])
            ),
            deploy=tuple(
                DeclaredApp(
                    e["path"],
                    e.get("namespace"),
                    e.get("recurse", False),
                    _one_or_many(e.get("exclude")),
                    line,
                )
                for e, line in self._items("deploy")
            ),
        )

    def _nodes(self) -> tuple[Node, ...]:
        nodes: dict[str, Node] = {}
        for index, entry in enumerate(self._get("nodes", default=[])):
            if entry["name"] in nodes:
                raise self.error(
                    ("nodes", index), f"a second node named {entry['name']}", "rename one of them"
                )
            nodes[entry["name"]] = Node(**entry | {"vars": entry.get("vars") or {}})
        if nodes and not any(node.is_control_plane for node in nodes.values()):
            raise self.error(("nodes",), "no node is a control plane", "give one `role: controlplane`")
        return tuple(nodes.values()) or (Node(CONTROL_PLANE, hostname=False),)

    def _chart(self, name: str) -> ChartOptions:
        return ChartOptions(
            namespace=self._get("charts", name, "namespace", default=name),
            namespace_labels=self._get("charts", name, "namespaceLabels", default={}),
            namespace_annotations=self._get("charts", name, "namespaceAnnotations", default={}),
            api_versions=_one_or_many(self._get("charts", name, "apiVersions")),
            expect=self._selectors("charts", name, "expect"),
            forbid=self._selectors("charts", name, "forbid"),
            drop=self._selectors("charts", name, "drop"),
        )

    def _selectors(self, *path: str) -> tuple[Selector, ...]:
        entries = [({"target": e} if isinstance(e, str) else e, line) for e, line in self._items(*path)]
        return tuple(
            Selector(Target(e["target"]), parse_pointer(e.get("path", "")), e.get("value", ABSENT), line)
            for e, line in entries
        )


def _one_or_many(value: str | list[str] | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(value or ())
