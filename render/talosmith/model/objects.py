"""Kubernetes objects, and the targets by which users name them."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import lookup

Body = dict[str, Any]
_Entry = TypeVar("_Entry")

BUILT_IN_NAMESPACES = frozenset({"default", "kube-system", "kube-public", "kube-node-lease"})
CRD = "CustomResourceDefinition"
RBAC = "rbac.authorization.k8s.io"
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
"""It repeats the whole object, a Secret's data included."""
IDENTITY = frozenset({("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")})
"""The fields that say which object it is."""

# Talos splits manifests on any line that starts with `---`, and refuses one that goes on after it.
_LEADING_MARKER = re.compile(r"\A---[ \t]*\r?\n")


class ObjectId(NamedTuple):
    """What makes two objects the same to the API server. The core group and no namespace are ""."""

    group: str
    kind: str
    namespace: str
    name: str

    @property
    def group_kind(self) -> tuple[str, str]:
        return self.group, self.kind

    @property
    def is_namespace(self) -> bool:
        return self.group_kind == ("", "Namespace")

    @property
    def is_secret(self) -> bool:
        return self.group_kind == ("", "Secret")

    @property
    def is_job(self) -> bool:
        return self.group_kind == ("batch", "Job")

    def __str__(self) -> str:
        """The spelling of a target."""
        return "/".join(filter(None, (self.kind, self.namespace, self.name)))


def identify(body: Body) -> ObjectId:
    metadata = body["metadata"]
    group = body["apiVersion"].rpartition("/")[0]
    return ObjectId(group, body["kind"], metadata.get("namespace") or "", metadata["name"])


def reference(api_version: str, id: ObjectId) -> Body:
    """Enough of an object to ask the server for it."""
    metadata = {"name": id.name} | ({"namespace": id.namespace} if id.namespace else {})
    return {"apiVersion": api_version, "kind": id.kind, "metadata": metadata}


@dataclass(frozen=True)
class KubeObject:
    body: Body = field(repr=False)
    """Never changed in place: copies share branches."""
    file: str
    """The user's file that gives rise to it."""
    line: int | None = None
    """Where it is in that file, unless a chart made it."""
    source: str | None = field(default=None, repr=False)
    """The text that helm wrote, for as long as `body` is just that."""

    @cached_property
    def id(self) -> ObjectId:
        return identify(self.body)

    @cached_property
    def text(self) -> str:
        return self.source or yaml.dump(self.body)

    def annotation(self, name: str) -> str:
        return str(lookup(self.body, "metadata", "annotations", name, default=""))

    def changed(self, body: Body) -> "KubeObject":
        return replace(self, body=body, source=None)


def read_objects(
    documents: Iterable[yaml.Document], file: str, *, generated: bool = False
) -> list[KubeObject]:
    """The objects in some documents, with Lists unwrapped and empty documents left out.

    `generated` text comes from a program or a download: it is kept, and its lines are not the file's.
    """
    objects = []
    for document in documents:
        line = None if generated else document.line
        for body in _unwrap(document.value):
            if fault := _fault(body):
                raise _not_an_object(fault, document, file, line)
            source = _reusable(document.text) if generated and body is document.value else None
            objects.append(KubeObject(body, file, line, source))
    return objects


def to_stream(objects: Iterable[KubeObject]) -> str:
    """One YAML stream. It opens with `---`, since talosctl damages text that opens with white space."""
    return "".join(f"---\n{each.text}" for each in objects)


def _unwrap(value: Any) -> Iterator[Any]:
    if isinstance(value, dict) and str(value.get("kind")).endswith("List") and "items" in value:
        items = value["items"] or []
        for item in items if isinstance(items, list) else [items]:
            yield from _unwrap(item)
    elif value is not None and value != {}:
        yield value


def _fault(body: Any) -> str | None:
    if not isinstance(body, dict):
        return "is not a mapping"
    for path in (("kind",), ("apiVersion",), ("metadata", "name")):
        value = lookup(body, *path)
        if value is None or value == "":
            return f"has no {'.'.join(path)}"
        if not isinstance(value, str):
            return f"has a {'.'.join(path)} that is not text (quote it)"
    if not isinstance(lookup(body, "metadata", "namespace", default=""), str):
        return "has a metadata.namespace that is not text (quote it)"
    return None


def _not_an_object(fault: str, document: yaml.Document, file: str, line: int | None) -> InputError:
    fix = "every document here must be a Kubernetes object, with apiVersion, kind and metadata.name"
    template = re.search(r"^# Source: (\S+)", document.text, re.MULTILINE)
    what = f"a document from {template[1]}" if template and line is None else "a document"
    return InputError(f"{what} {fault}", file=file, line=line, fix=fix)


def _reusable(text: str) -> str | None:
    text = _LEADING_MARKER.sub("", text)
    # Talos reads a document that opens with `{` as strict JSON.
    plain = text.endswith("\n") and not text.lstrip().startswith(("---", "{")) and "\n---" not in text
    return text if plain else None


@dataclass(frozen=True)
class Target:
    """`Kind`, `Kind/name` or `Kind/namespace/name`, with `*` allowed and the kind in any letter case."""

    text: str

    def __post_init__(self) -> None:
        parts = self.text.split("/")
        if len(parts) > 3 or not all(parts):
            raise InputError(
                f"{self.text!r} is not a target", fix="write Kind, Kind/name or Kind/namespace/name"
            )

    def __str__(self) -> str:
        return self.text

    @property
    def exact_name(self) -> str | None:
        """The name that all its objects have, if there is one."""
        _, slash, name = self.text.rpartition("/")
        return name if slash and "*" not in name else None

    def matches(self, id: ObjectId) -> bool:
        kind, *rest = self.text.split("/")
        namespace, name = ["*", "*", *rest][-2:]
        kinds = (id.kind.lower(), f"{id.kind}.{id.group}".lower())
        return (
            any(wildcard(kind.lower(), each) for each in kinds)
            and wildcard(namespace, id.namespace)
            and wildcard(name, id.name)
        )


class ByTarget(Generic[_Entry]):
    """The entries of a list in cluster.yaml, indexed by name since a long list names each object."""

    def __init__(self, entries: Iterable[tuple[Target, _Entry]]) -> None:
        self._by_name: dict[str | None, list[tuple[Target, _Entry]]] = {}
        for target, entry in entries:
            self._by_name.setdefault(target.exact_name, []).append((target, entry))

    def matching(self, id: ObjectId) -> list[_Entry]:
        candidates = (*self._by_name.get(id.name, ()), *self._by_name.get(None, ()))
        return [entry for target, entry in candidates if target.matches(id)]


def wildcard(pattern: str, text: str) -> bool:
    """Whether `text` fits a pattern in which only `*` is special."""
    if "*" not in pattern:
        return pattern == text
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL))
