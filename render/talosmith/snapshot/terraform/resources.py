"""The objects that one resource makes, cut down to their names and keys."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import Body
from talosmith.model.paths import FieldPath, items_at, lookup, with_value
from talosmith.snapshot.terraform.values import UNKNOWN, is_known, to_text

_KINDS = {"secret": "Secret", "config_map": "ConfigMap", "namespace": "Namespace"}
_TYPED = re.compile(r"kubernetes_(secret|config_map|namespace)(?:_v1)?(_data)?")
_MANIFESTS = re.compile(r"kube(?:rnetes|ctl)_manifest|helm_release")
_TALOS = re.compile(r"talos_machine_configuration(_apply)?")
_EXTRAS = re.compile(r"extra(Objects|Manifests|Deploy|Resources|Templates)|templates|manifests")
_CLUSTER_WIDE = re.compile(r"Namespace|Cluster.+|Bundle")
_MAY_PROVIDE = re.compile(r"\w*Secret|ConfigMap|Namespace|Certificate")
# The fields that say what is made, and where.
_NAMING = re.compile(
    r"metadata/(name|namespace|labels/pod-security\..*)|.*/annotations/(reflector|replicator)\..*"
    r"|apiVersion|kind|(matchNamespace|avoidNamespaces)/\d+"
    r"|spec/(externalSecretName|secretTemplates/\d+/name|(?!.*[dD]ata/)(.*/)?(secretName|destination/name))"
    r"|spec/(externalSecretSpec/)?(target/(name|creationPolicy)|data/\d+/secretKey)"
)


@dataclass(frozen=True)
class Made:
    body: Body
    """Any part of it may be unknown."""
    only_adds_keys: bool = False
    """The object may be made elsewhere, with more keys."""
    is_conjecture: bool = False
    """Nothing declares it, so it is no news that its name is unknown."""

    @property
    def lacks_a_name(self) -> bool:
        metadata = self.body["metadata"]
        matters = _MAY_PROVIDE.fullmatch(self.body["kind"]) and not self.is_conjecture
        return bool(matters) and not is_known(metadata["name"], metadata["namespace"])


def makes_objects(address: tuple[str, ...]) -> bool:
    patterns = {"resource": (_TYPED, _MANIFESTS, _TALOS), "data": (_TALOS,)}.get(address[0], ())
    return len(address) == 3 and any(pattern.fullmatch(address[1]) for pattern in patterns)


def made_by(resource: str, arguments: Body, *, ignores_data: bool) -> Iterator[Made]:
    if typed := _TYPED.fullmatch(resource):
        for made in _cut(_typed(_KINDS[typed[1]], arguments, ignores_data), "default"):
            yield replace(made, only_adds_keys=bool(typed[2]))
    elif resource == "helm_release":
        yield from _release(arguments)
    elif _TALOS.fullmatch(resource):
        yield from _embedded(arguments.get("config_patches"), "default")
    else:
        written: Any = arguments.get("manifest") or arguments.get("yaml_body")
        for body in _documents(written) if isinstance(written, str) else [written]:
            if not _is_object(body):
                yield from anything()
                continue
            if namespace := arguments.get("override_namespace"):
                body = with_value(body, ("metadata", "namespace"), namespace)
            yield from _cut(body, "default")


def anything(kinds: Iterable[str] = _KINDS.values()) -> Iterator[Made]:
    """For what could not be read."""
    for kind in kinds:
        yield replace(next(_cut(_unnamed(kind), UNKNOWN)), only_adds_keys=True)


def might_make(text: str) -> Iterator[Made]:
    """For a file that does not parse."""
    if not text or _MANIFESTS.search(text) or re.search(r'\bmodule"?[\s:{]*"', text):
        return anything()
    return anything({_KINDS[match[1]] for match in _TYPED.finditer(text)})


def _unnamed(kind: str) -> Body:
    return {"apiVersion": "v1", "kind": kind, "metadata": UNKNOWN, "data": UNKNOWN}


def _blocks(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _typed(kind: str, arguments: Body, ignores_data: bool) -> Body:
    metadata = lookup(_blocks(arguments.get("metadata")), 0)
    if prefix := lookup(metadata, "generate_name"):
        metadata = {**metadata, "name": to_text(prefix) + UNKNOWN}
    data = {UNKNOWN: UNKNOWN} if ignores_data else {}
    for name in ("data", "binary_data", "data_wo", "binary_data_wo"):
        keys = arguments.get(name) or {}
        data |= keys if isinstance(keys, dict) else {UNKNOWN: UNKNOWN}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, "data": data}


def _release(arguments: Body) -> Iterator[Made]:
    namespace = to_text(arguments.get("namespace") or "default")
    if arguments.get("create_namespace"):
        yield from _cut(_unnamed("Namespace") | {"metadata": {"name": namespace}}, "")
    found: list[Made] = []
    for text in _blocks(arguments.get("values")) or ["{}"]:
        for values in _documents(_without_go_templates(to_text(text), namespace), of_values=True):
            if not isinstance(values, dict) or not is_known(*values) or _has_unknown_extras(values):
                found += anything()
            found += _embedded(_with_settings(values, arguments), namespace)
    yield from found
    chart = to_text(arguments.get("chart"))
    if chart.startswith((".", "/")) and not found:  # the user's own, which may hold any object
        yield from anything()
    elif not found:  # a chart names most of its objects after the release
        name = UNKNOWN + to_text(arguments.get("name")) + UNKNOWN
        for kind in _KINDS.values():
            body = _unnamed(kind) | {"metadata": {"name": name}}
            yield from (replace(made, is_conjecture=True) for made in _cut(body, namespace))


def _has_unknown_extras(values: Body) -> bool:
    # `resources` is a list only in a raw chart.
    lists = [_blocks(extras) for key, extras in values.items() if _EXTRAS.fullmatch(key)]
    return any(UNKNOWN in extras for extras in (*lists, items_at(values, "resources")))


def _with_settings(values: Any, arguments: Body) -> Any:
    """A secret value often reaches an embedded manifest through `set_sensitive`."""
    for name in ("set", "set_sensitive", "set_wo"):
        for setting in _blocks(arguments.get(name)):
            steps = re.findall(r"(?:\\.|[^.\[\]])+", to_text(lookup(setting, "name")))
            with contextlib.suppress(ValueError):
                path = [step.replace("\\", "") for step in steps]
                values = with_value(values, path, to_text(lookup(setting, "value")))
    return values


def _without_go_templates(text: str, namespace: str) -> str:
    text = re.sub(r"\{\{-? *\$?\.Release\.Namespace *-?\}\}", lambda _: namespace, text)
    return re.sub(r"\{\{.*?\}\}", UNKNOWN, text)


def _documents(text: str, *, of_values: bool = False) -> Iterator[Any]:
    for _, document in yaml.split(text):
        try:
            yield from yaml.load_all(document, "")
        except InputError:  # an unknown part stands for whole lines
            kinds = re.findall(r"\bkind\"?: *[\"']?(\w+)", document)
            yield from map(_unnamed, kinds) if kinds or of_values else [UNKNOWN]


def _embedded(value: Any, namespace: str) -> Iterator[Made]:
    if _is_object(value):
        yield from _cut(value, namespace)
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _embedded(inner, namespace)
    elif isinstance(value, str) and "apiVersion" in value:
        for document in _documents(value):
            if not isinstance(document, str):
                yield from _embedded(document, namespace)


def _is_object(value: Any) -> bool:
    """A reference to an object has no metadata."""
    fields = set(value) if isinstance(value, dict) else set()
    return {"apiVersion", "kind"} <= fields and bool({"metadata", "items"} & fields)


def _cut(body: Body, namespace: str) -> Iterator[Made]:
    kind, metadata = to_text(body["kind"]), body.get("metadata")
    if kind.endswith("List") and isinstance(body.get("items"), list):
        yield from _embedded(body["items"], namespace)
        return
    if not is_known(kind):
        yield from anything()
        return
    if not isinstance(metadata, dict):
        metadata = {UNKNOWN: UNKNOWN}
    namespace = to_text(metadata.get("namespace") or (namespace if is_known(*metadata) else UNKNOWN))
    names = {"name": to_text(metadata.get("name")), "namespace": namespace}
    if _CLUSTER_WIDE.fullmatch(kind):
        names["namespace"] = ""
    whole = body | {"apiVersion": to_text(body["apiVersion"]), "kind": kind, "metadata": metadata | names}
    yield Made(_without_values(whole))
    spec = body.get("spec")
    if _MAY_PROVIDE.fullmatch(kind) and UNKNOWN in (spec, lookup(spec, "target")):  # it names the Secret
        yield from _cut(_unnamed("Secret") | {"metadata": {}}, names["namespace"] or UNKNOWN)


def _without_values(value: Any, path: FieldPath = ()) -> Any:
    if isinstance(value, dict):
        return {key: _without_values(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_values(item, (*path, index)) for index, item in enumerate(value)]
    if value is None or _NAMING.fullmatch("/".join(map(str, path))):
        return value
    return "hidden" if is_known(value) else UNKNOWN
