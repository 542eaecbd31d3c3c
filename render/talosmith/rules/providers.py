"""The objects that provide a Secret or a ConfigMap in a namespace."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from talosmith.model.encrypted import MARK
from talosmith.model.kinds import BUILT_IN, COMMON
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import items_at, leaves, lookup
from talosmith.model.references import Reference, references
from talosmith.model.workloads import WORKLOADS, containers
from talosmith.rules.names import NearMisses, names_in
from talosmith.snapshot.terraform import UNKNOWN, Terraform, is_known, may_be

KINDS = ("Secret", "ConfigMap")
# A misspelt kind is a mistake of its own, which `unknown-kind` reports.
_MISSPELT = NearMisses(KINDS)
_ROUTES = ("Gateway", "Ingress")
_EVERYWHERE = (".*",)
_COPIERS = (
    "reflector.v1.k8s.emberstack.com/reflection-auto-namespaces",
    "replicator.v1.mittwald.de/replicate-to",
)
_COPY_ANYWHERE = ("/reflection-auto-enabled", "/replicate-to-matching")
# With these, a controller adds keys that git does not show.
_FILLED_IN = re.compile(r"reflector\.|replicator\.|secret-generator\.|inject|service-account\.name")
# The Secrets that an operator makes for an object, by what it appends to the object's name.
_SUFFIXES = {
    ("postgresql.cnpg.io", "Cluster"): ("-app", "-ca", "-server", "-replication", "-superuser"),
    ("onepassword.com", "OnePasswordItem"): ("",),
    ("secretgenerator.mittwald.de", "BasicAuth"): ("",),
    ("secretgenerator.mittwald.de", "SSHKeyPair"): ("",),
    ("secretgenerator.mittwald.de", "StringSecret"): ("",),
    ("talos.dev", "ServiceAccount"): ("",),
}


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
    only_adds_keys: bool = False
    """The object may be made elsewhere, with more keys."""
    is_guess: bool = False
    """Its name or namespace rests on the default of a Terraform variable."""

    @property
    def is_named(self) -> bool:
        return is_known(self.name, self.by.id.namespace)

    def may_be(self, ref: Reference) -> bool:
        """With some of its name or namespace unknown."""
        if self.kind != ref.kind or not may_be(self.name, ref.name):
            return False
        return may_be(self.by.id.namespace, ref.namespace) or self.is_copied_to(ref.namespace)

    def is_copied_to(self, namespace: str) -> bool:
        return _any_matches(self.patterns or (), namespace) and not _any_matches(self.avoided, namespace)


class Visible:
    """The providers of one kind that reach one namespace."""

    def __init__(self, providers: Sequence[Provider]) -> None:
        self.named: dict[str, list[Provider]] = {}
        """Encrypted names are all under `MARK`."""
        self.by_maker: dict[str, list[Provider]] = {}
        self.by_key = {key: provider for provider in reversed(providers) for key in provider.keys or ()}
        for provider in providers:
            self.named.setdefault(MARK if provider.name.startswith(MARK) else provider.name, []).append(
                provider
            )
            if provider.by.id.group_kind not in WORKLOADS and provider.by.id.kind not in _ROUTES:
                self.by_maker.setdefault(provider.by.id.name, []).append(provider)
        self._keys: dict[str, dict[str, None] | None] = {}

    def keys_of(self, name: str) -> Collection[str] | None:
        """Sorted. None if it may have others too."""
        if name not in self._keys:
            here = self.named[name]
            is_open = any(one.keys is None for one in here) or all(one.only_adds_keys for one in here)
            keys = sorted(key for provider in here for key in provider.keys or ())
            self._keys[name] = None if is_open else dict.fromkeys(keys)
        return self._keys[name]

    @cached_property
    def near_misses(self) -> NearMisses:
        return NearMisses(self.named)


class Namesakes:
    """The providers of one kind and name, in whichever namespace."""

    def __init__(self, providers: Sequence[Provider], is_terraforms: bool) -> None:
        self.first = providers[0]
        self.is_terraforms = is_terraforms
        """Whether no manifest has one."""
        self.is_guess = all(provider.is_guess for provider in providers)
        self.shared = next((provider.by for provider in providers if provider.patterns is not None), None)
        self.namespaces = sorted({provider.by.id.namespace for provider in providers})


class Providers:
    """Indexed, since a large repository has thousands of them and of references."""

    def __init__(self, objects: Sequence[KubeObject], terraform: Terraform) -> None:
        self._objects = [*objects, *terraform.objects]
        self.in_manifests = [provider for source in objects for provider in _provided(source)]
        made = [
            *_made_by_terraform(terraform.objects),
            *(replace(provider, only_adds_keys=True) for provider in _made_by_terraform(terraform.additions)),
            *(
                replace(provider, keys=None, is_guess=True)
                for provider in _made_by_terraform(terraform.guesses)
            ),
        ]
        self.in_terraform = [provider for provider in made if provider.is_named]
        self._unnamed = [provider for provider in made if not provider.is_named]
        self._noted = [
            provider for provider in _made_by_terraform(terraform.unnamed) if not provider.is_named
        ]
        named: dict[tuple[str, str], list[Provider]] = defaultdict(list)
        self._placed: dict[tuple[str, str | None], list[Provider]] = defaultdict(list)
        self._visible: dict[tuple[str, str], Visible] = {}
        for provider in (*self.in_manifests, *self.in_terraform):
            named[provider.kind, provider.name].append(provider)
            home = provider.by.id.namespace if provider.patterns is None else None
            self._placed[provider.kind, home].append(provider)
        written = {(provider.kind, provider.name) for provider in self.in_manifests}
        self._namesakes = {key: Namesakes(alike, key not in written) for key, alike in named.items()}

    def anywhere(self, kind: str, name: str) -> Namesakes | None:
        return self._namesakes.get((kind, name))

    def within(self, kind: str, namespace: str) -> Visible:
        if (kind, namespace) not in self._visible:
            shared = [provider for provider in self._placed[kind, None] if provider.is_copied_to(namespace)]
            self._visible[kind, namespace] = Visible(self._placed[kind, namespace] + shared)
        return self._visible[kind, namespace]

    def unnamed(self, ref: Reference) -> list[Provider]:
        """What Terraform makes under a name that is not fully known, and might be this one."""
        return [provider for provider in self._unnamed if provider.may_be(ref)]

    def is_noted(self, ref: Reference) -> bool:
        """Whether it might be among what the note about Terraform takes to exist."""
        return any(provider.may_be(ref) for provider in self._noted)

    def naming(self, ref: Reference) -> ObjectId | None:
        """A Job or a custom resource that names it, and so may make it."""
        return self._mentions.get((ref.namespace, ref.name)) or self._mentions.get(("", ref.name))

    def namesake(self, ref: Reference) -> ObjectId | None:
        """A custom resource whose name is part of its own, as is usual for what an operator makes."""
        words = re.split(r"[-.]", ref.name)
        parts = (words[start:end] for start in range(len(words)) for end in range(len(words), start, -1))
        return next(filter(None, (self._custom.get((ref.namespace, "-".join(part))) for part in parts)), None)

    @cached_property
    def _custom(self) -> dict[tuple[str, str], ObjectId]:
        ids = (source.id for source in self._objects if _may_have_an_operator(source.id))
        return {(id.namespace, id.name): id for id in ids}

    @cached_property
    def _mentions(self) -> dict[tuple[str, str], ObjectId]:
        scripts = {
            source.id: source.body.get("data") for source in self._objects if source.id.kind == "ConfigMap"
        }
        mentions: dict[tuple[str, str], ObjectId] = {}
        for source in self._objects:
            id, names = source.id, set()
            if id.group == "batch":
                needs = {
                    ObjectId("", r.kind, r.namespace, r.name) for r in references(source, "") if r.needed
                }
                texts = [str(text) for need in needs for _, text in leaves(scripts.get(need, ""))]
                # A Job cannot make what it needs to start.
                names = names_in([*_commands(source), *texts]) - {need.name for need in needs}
            elif _may_have_an_operator(id):
                fields = leaves(source.body.get("spec"))
                names = {
                    str(v) for path, v in fields if re.search("(?i)secret|destination|generate", str(path))
                }
            for name in names:
                mentions.setdefault((id.namespace, name), id)
        return mentions


def _may_have_an_operator(id: ObjectId) -> bool:
    """Whether it is of a kind about which talosmith does not know what Secrets it makes."""
    return not (
        any(id.group_kind in kinds for kinds in (BUILT_IN, COMMON, _SUFFIXES)) or id.group.endswith(".k8s.io")
    )


def _made_by_terraform(objects: Sequence[KubeObject]) -> Iterator[Provider]:
    for provider in (provider for source in objects for provider in _provided(source)):
        patterns = provider.patterns and [str(text).replace(UNKNOWN, ".*") for text in provider.patterns]
        keys = provider.keys if provider.keys and is_known(*provider.keys) else None
        yield replace(provider, keys=keys, patterns=patterns)


def _provided(each: KubeObject) -> Iterator[Provider]:
    for provider in _own(each):
        yield provider
        for path, text in _annotations(each.body):
            if path in _COPIERS:
                yield replace(provider, patterns=[f"{p.strip() or '.*'}$" for p in text.split(",")])
            elif path.endswith(_COPY_ANYWHERE) and _COPIERS[0] not in dict(_annotations(each.body)):
                yield replace(provider, patterns=_EVERYWHERE)


def _own(each: KubeObject) -> Iterator[Provider]:
    id, body, spec = each.id, each.body, lookup(each.body, "spec")
    if not id.group and (kind := id.kind if id.kind in KINDS else _MISSPELT.meant_by(id.kind)):
        filled_in = _FILLED_IN.search(str(body["metadata"]))
        # An object of an unknown kind is given no namespace.
        patterns = None if id.namespace else _EVERYWHERE
        yield Provider(kind, id.name, None if filled_in else _keys(body), each, patterns)
    elif id.kind == "SopsSecret":
        for template in items_at(spec, "secretTemplates"):
            yield Provider("Secret", str(lookup(template, "name")), _keys(template), each)
    elif id.kind == "ClusterSecret":
        keys = None if lookup(body, "data", "valueFrom") else _keys(body)
        matched = items_at(body, "matchNamespace") or _EVERYWHERE
        yield Provider("Secret", id.name, keys, each, matched, items_at(body, "avoidNamespaces"))
    elif id.kind == "ExternalSecret":
        yield _external_secret(each, spec, id.name)
    elif id.kind == "ClusterExternalSecret":
        name = str(lookup(spec, "externalSecretName", default=id.name))
        yield replace(_external_secret(each, lookup(spec, "externalSecretSpec"), name), patterns=_EVERYWHERE)
    elif id.kind == "SealedSecret":
        keys = _keys({"data": lookup(spec, "encryptedData"), "stringData": lookup(spec, "template", "data")})
        patches = "sealedsecrets.bitnami.com/patch" in str(body)
        yield Provider("Secret", id.name, None if patches else keys, each)
    elif id.group_kind == ("cert-manager.io", "Certificate"):
        more = lookup(spec, "keystores") or lookup(spec, "additionalOutputFormats")
        keys = None if more else frozenset({"tls.crt", "tls.key", "ca.crt"})
        yield Provider("Secret", str(lookup(spec, "secretName")), keys, each)
    elif id.group_kind in _SUFFIXES:
        yield from (Provider("Secret", id.name + suffix, None, each) for suffix in _SUFFIXES[id.group_kind])
    elif id.group_kind in WORKLOADS:
        yield from (Provider("Secret", name, None, each) for name in _made_by_programs(each))
    elif id.group_kind == ("trust.cert-manager.io", "Bundle"):
        yield from (Provider(kind, id.name, None, each, _EVERYWHERE) for kind in KINDS)
    elif id.kind in _ROUTES and _asks_for_certificates(each):
        own = (ref for ref in references(each, "") if ref.namespace == id.namespace)
        yield from (Provider("Secret", ref.name, None, each) for ref in own)


def _made_by_programs(workload: KubeObject) -> Iterator[str]:
    """The Secrets that well-known programs make when they start."""
    words = _commands(workload)
    flags = dict(word.partition("=")[::2] for word in words)
    env = {
        str(lookup(entry, "name")): str(lookup(entry, "value"))
        for container in containers(workload.body)
        for entry in items_at(container, "env")
    }
    if "redis-initial-password" in words:  # Argo CD
        yield "argocd-redis"
    if "create" in words and "--secret-name" in flags:  # kube-webhook-certgen
        yield flags["--secret-name"]
    if "--ca-generate" in flags:  # Cilium's certgen
        yield flags.get("--ca-secret-name", "cilium-ca")
    yield from re.findall(r"- name: (\S+)", env.get("CILIUM_CERTGEN_CONFIG", ""))
    if name := env.get("METALLB_ML_SECRET_NAME"):
        yield name


def _commands(workload: KubeObject) -> list[str]:
    lists = (
        items_at(container, key) for container in containers(workload.body) for key in ("command", "args")
    )
    return [str(word) for words in lists for word in words]


def _asks_for_certificates(each: KubeObject) -> bool:
    names = ("cert-manager.io/issuer", "cert-manager.io/cluster-issuer", "kubernetes.io/tls-acme")
    return any(map(each.annotation, names))


def _external_secret(each: KubeObject, spec: Any, name: str) -> Provider:
    merges = lookup(spec, "target", "creationPolicy") == "Merge"
    open_ended = merges or lookup(spec, "dataFrom") or lookup(spec, "target", "template")
    keys = frozenset(str(lookup(entry, "secretKey")) for entry in items_at(spec, "data"))
    return Provider("Secret", str(lookup(spec, "target", "name") or name), None if open_ended else keys, each)


def _keys(holder: Any) -> frozenset[str] | None:
    """One without data waits for a controller to fill it."""
    maps = [lookup(holder, field) for field in ("data", "stringData", "binaryData")]
    if UNKNOWN in maps:
        return None
    return frozenset(str(key) for each in maps if isinstance(each, dict) for key in each) or None


def _annotations(body: Any) -> Iterator[tuple[str, str]]:
    places = (
        ("secretTemplate",),
        ("inheritedMetadata",),
        ("template", "metadata"),
        ("target", "template", "metadata"),
    )
    templates = [
        *(lookup(body, "spec", *place) for place in places),
        *items_at(body, "spec", "secretTemplates"),
    ]
    for holder in (body["metadata"], *templates):
        if isinstance(found := lookup(holder, "annotations"), dict):
            yield from ((key, str(value)) for key, value in found.items())


def _any_matches(patterns: Sequence[str], namespace: str) -> bool:
    """From the start of the name, as ClusterSecret's operator matches."""
    try:
        return any(re.match(str(each), namespace) for each in patterns)
    except re.error:
        return True
