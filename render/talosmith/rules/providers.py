"""What gives a namespace a Secret or a ConfigMap."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, lookup
from talosmith.model.references import references

_EVERYWHERE = (".*",)
_COPIERS = (
    "reflector.v1.k8s.emberstack.com/reflection-auto-namespaces",
    "replicator.v1.mittwald.de/replicate-to",
)
_COPY_ANYWHERE = ("/reflection-auto-enabled", "/replicate-to-matching")
# With these, a controller adds keys that git does not show.
_FILLED_IN = re.compile(r"reflector\.|replicator\.|secret-generator\.|inject|service-account\.name")


@dataclass(frozen=True)
class Provider:
    kind: str
    name: str
    keys: frozenset[str] | None
    """None where they cannot be known."""
    by: KubeObject
    patterns: Sequence[str] | None = None
    """For the namespaces that get it, if those are not just the object's own."""
    avoided: Sequence[str] = ()

    def reaches(self, namespace: str) -> bool:
        if self.patterns is None:
            return namespace == self.by.id.namespace
        return _any_matches(self.patterns, namespace) and not _any_matches(self.avoided, namespace)


def providers(each: KubeObject) -> Iterator[Provider]:
    for provider in _own(each):
        yield provider
        for path, text in _annotations(each.body):
            if path in _COPIERS:
                yield replace(provider, patterns=[f"{p.strip() or '.*'}$" for p in text.split(",")])
            elif path.endswith(_COPY_ANYWHERE) and _COPIERS[0] not in dict(_annotations(each.body)):
                yield replace(provider, patterns=_EVERYWHERE)


def _own(each: KubeObject) -> Iterator[Provider]:
    id, body, spec = each.id, each.body, lookup(each.body, "spec")
    if id.group == "" and id.kind in ("Secret", "ConfigMap"):
        filled_in = _FILLED_IN.search(str(body["metadata"]))
        yield Provider(id.kind, id.name, None if filled_in else _keys(body), each)
    elif id.kind == "SopsSecret":
        for template in items_at(spec, "secretTemplates"):
            yield Provider("Secret", str(lookup(template, "name")), _keys(template), each)
    elif id.kind == "ClusterSecret":
        keys = None if lookup(body, "data", "valueFrom") else _keys(body)
        patterns = items_at(body, "matchNamespace") or _EVERYWHERE
        yield Provider("Secret", id.name, keys, each, patterns, items_at(body, "avoidNamespaces"))
    elif id.kind == "ExternalSecret":
        yield _external_secret(each, spec, id.name)
    elif id.kind == "ClusterExternalSecret":
        name = str(lookup(spec, "externalSecretName", default=id.name))
        yield replace(_external_secret(each, lookup(spec, "externalSecretSpec"), name), patterns=_EVERYWHERE)
    elif id.kind == "SealedSecret":
        keys = _keys({"data": lookup(spec, "encryptedData"), "stringData": lookup(spec, "template", "data")})
        yield Provider("Secret", id.name, keys, each)
    elif id.group_kind == ("cert-manager.io", "Certificate"):
        more = lookup(spec, "keystores") or lookup(spec, "additionalOutputFormats")
        keys = None if more else frozenset({"tls.crt", "tls.key", "ca.crt"})
        yield Provider("Secret", str(lookup(spec, "secretName")), keys, each)
    elif id.group_kind == ("talos.dev", "ServiceAccount"):
        yield Provider("Secret", id.name, None, each)
    elif id.group_kind == ("trust.cert-manager.io", "Bundle"):
        yield from (Provider(kind, id.name, None, each, _EVERYWHERE) for kind in ("Secret", "ConfigMap"))
    elif id.kind in ("Gateway", "Ingress") and _asks_for_certificates(each):
        own = (ref for ref in references(each, "") if ref.namespace == id.namespace)
        yield from (Provider("Secret", ref.name, None, each) for ref in own)


def _asks_for_certificates(each: KubeObject) -> bool:
    names = ("cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme")
    return any(map(each.annotation, names))


def _external_secret(each: KubeObject, spec: Any, name: str) -> Provider:
    open_ended = lookup(spec, "dataFrom") or lookup(spec, "target", "template")
    keys = frozenset(str(lookup(entry, "secretKey")) for entry in items_at(spec, "data"))
    return Provider("Secret", str(lookup(spec, "target", "name") or name), None if open_ended else keys, each)


def _keys(holder: Any) -> frozenset[str] | None:
    """One without data waits for a controller to fill it."""
    maps = (lookup(holder, field) for field in ("data", "stringData", "binaryData"))
    return frozenset(str(key) for each in maps if isinstance(each, dict) for key in each) or None


def _annotations(body: Any) -> Iterator[tuple[str, str]]:
    templates = [lookup(body, "spec", "secretTemplate"), *items_at(body, "spec", "secretTemplates")]
    for holder in (body["metadata"], *templates):
        if isinstance(found := lookup(holder, "annotations"), dict):
            yield from ((key, str(value)) for key, value in found.items())


def _any_matches(patterns: Sequence[str], namespace: str) -> bool:
    """From the start of the name, as ClusterSecret's operator matches."""
    try:
        return any(re.match(str(each), namespace) for each in patterns)
    except re.error:
        return True
