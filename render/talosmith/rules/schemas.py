"""`schema`: custom resources against their CRDs. Messages never quote a value, which may be a secret."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from talosmith.model.errors import did_you_mean
from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import KubeObject
from talosmith.model.paths import FieldPath, items_at, leaves, lookup, to_dotted
from talosmith.model.regex import compile_re2
from talosmith.model.scopes import GroupKind, defined_kind
from talosmith.rules.causes import caused_by
from talosmith.rules.context import Context
from talosmith.snapshot.snapshot import Applied

_OWN_FIELDS = ("apiVersion", "kind", "metadata", "status")
_VERSION = ("apiVersion",)
_LIMITS = "minimum maximum minLength maxLength minItems maxItems minProperties maxProperties".split()
_TYPES = {"object": "a mapping", "array": "a list", "string": "text", "boolean": "true or false"}

Fault = tuple[Severity, FieldPath, str, str]


def schemas(context: Context) -> Iterator[Finding]:
    definitions: dict[GroupKind, list[KubeObject]] = defaultdict(list)
    for about in context.applied:
        if kind := defined_kind(about.object):
            definitions[kind].append(about.object)
    mutated = set(_mutated(context))
    for about in context.applied:
        crds = definitions.get(about.object.id.group_kind)
        if not crds or about.is_downloaded:
            continue
        # There is no telling which of two copies of a CRD the server will hold.
        faults, *others = (list(_against(crd, about.object)) for crd in crds)
        for severity, path, message, fix in faults:
            if not all((path, message) in (fault[1:3] for fault in found) for found in others):
                continue
            may_be_filled_in = message.startswith("lacks") and crds[0].id.name in mutated
            if may_be_filled_in or _may_be_stand_in(context, about, path):
                severity = "warning"
            text = message if path == _VERSION else f"{to_dotted(path) or 'it'} {message}"
            finding = context.finding("schema", severity, about, text, fix, path)
            field = [step for step in path if not isinstance(step, int)]
            subject = about.object.id.group if path == _VERSION else crds[0].id.name
            yield caused_by(f"{subject} {field} {message} {fix}", finding)


def _against(crd: KubeObject, custom: KubeObject) -> Iterator[Fault]:
    versions = {lookup(v, "name"): v for v in items_at(crd.body, "spec", "versions") if lookup(v, "served")}
    version = custom.body["apiVersion"].rpartition("/")[2]
    if version not in versions:
        yield "error", _VERSION, f"its CRD does not serve {version}", f"use {' or '.join(map(str, versions))}"
    else:
        body = {key: item for key, item in custom.body.items() if key != "status"}
        yield from _faults(body, lookup(versions[version], "schema", "openAPIV3Schema"), ())


def _mutated(context: Context) -> Iterator[str]:
    """The CRDs whose objects pass a webhook, which may add to them before the server validates them."""
    for hooks in context.of_kind("admissionregistration.k8s.io", "MutatingWebhookConfiguration"):
        for rule in (rule for hook in items_at(hooks.body, "webhooks") for rule in items_at(hook, "rules")):
            for group in items_at(rule, "apiGroups"):
                yield from (f"{plural}.{group}" for plural in items_at(rule, "resources"))


def _may_be_stand_in(context: Context, each: Applied, path: FieldPath) -> bool:
    """Whether the value may come from a secret, of which a keyless render has only a stand-in."""
    if each.app or not isinstance(lookup(each.object.body, *path), str | int | float):
        return False
    documents, line = context.documents_of(each.object.file), each.object.line
    if not (document := documents.get(line or next(iter(documents), 0))):
        return False
    if line:
        written = [lookup(document.value, *path)]
    else:
        written = [value for at, value in leaves(document.value) if at[:1] != ("sops",)]
    return any(str(value).startswith("ENC[") for value in written)


def _faults(value: Any, schema: Any, path: FieldPath, *, keeps: bool = False) -> Iterator[Fault]:
    """As the API server goes about it: prune, default, then validate.

    A list that `keeps` unknown fields does so for its items.
    """
    if not isinstance(schema, dict) or value is None or (isinstance(value, str) and value.startswith("ENC[")):
        return
    yield from _own_faults(value, schema, path)
    keeps = keeps or bool(schema.get("x-kubernetes-preserve-unknown-fields"))
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _faults(item, schema.get("items"), (*path, index), keeps=keeps)
    if not isinstance(value, dict) or schema.get("type", "object") != "object":
        return
    known, others = schema.get("properties") or {}, schema.get("additionalProperties")
    own = _OWN_FIELDS if not path or schema.get("x-kubernetes-embedded-resource") else ()
    unknown = {key: None for key in value if key not in known and key not in own and not (others or keeps)}
    for key in items_at(schema, "required"):
        given = value.get(key) is not None or (key in value and lookup(known, key, "nullable"))
        if given or key in own or lookup(known, key, "default") is not None:
            continue
        slip = next((name for name in unknown if did_you_mean(name, known) == did_you_mean(key, [key])), None)
        if slip:
            del unknown[slip]
        yield (
            "error",
            path,
            f"lacks {key}, which its CRD requires",
            f"rename `{slip}` to `{key}`" if slip else f"add `{key}`",
        )
    for key, item in value.items():
        if key in own or item is None:
            continue
        if key in known or others:
            yield from _faults(item, known.get(key, others), (*path, key))
        elif key in unknown:
            fix = did_you_mean(key, known) or "remove it, or check its indentation"
            yield (
                "warning",
                (*path, key),
                "is not in its CRD's schema, so the server drops or refuses it",
                fix,
            )


def _own_faults(value: Any, schema: dict[str, Any], path: FieldPath) -> Iterator[Fault]:
    from jsonschema import Draft4Validator

    rules = {
        key: schema[key]
        for key in ("type", "enum", "exclusiveMinimum", "exclusiveMaximum", *_LIMITS)
        if key in schema
    }
    if isinstance(value, dict):  # defaults may add entries
        rules.pop("minProperties", None)
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    for error in Draft4Validator(rules).iter_errors(value):
        wanted = error.validator_value
        if error.validator == "type":
            fix = "put it in quotes" if wanted == "string" else "correct it"
            yield "error", path, f"must be {_TYPES.get(str(wanted), f'a number ({wanted})')}", fix
            return
        if error.validator == "enum":
            choices = [str(each) for each in schema["enum"]]
            yield (
                "error",
                path,
                f"must be one of {', '.join(choices)}",
                did_you_mean(str(value), choices) or "choose one",
            )
        else:
            yield "error", path, f"violates its CRD's {error.validator} of {wanted}", "correct it"
    if isinstance(value, str) and not _fits(str(schema.get("pattern", "")), value):
        yield "error", path, f"does not match {schema['pattern']}", "correct it"


def _fits(pattern: str, text: str) -> bool:
    try:
        return not pattern or bool(compile_re2(pattern).search(text.encode(errors="replace")))
    except ValueError:  # the server refuses such a CRD
        return True
