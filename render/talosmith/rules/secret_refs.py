"""`secret-ref`: a Secret or ConfigMap, or a key of one, that its namespace will not have."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from talosmith.model.encrypted import MARK
from talosmith.model.errors import did_you_mean, location
from talosmith.model.findings import Finding, Severity, first_of
from talosmith.model.objects import ByTarget, KubeObject, ObjectId
from talosmith.model.paths import items_at
from talosmith.model.references import Reference, references
from talosmith.model.workloads import containers
from talosmith.rules.causes import caused_by
from talosmith.rules.context import Context
from talosmith.rules.names import names_in
from talosmith.rules.providers import KINDS, Provider, Providers, Visible
from talosmith.rules.scripts import Scripts, is_manifest
from talosmith.snapshot.snapshot import Applied

_ALWAYS_THERE = ("kube-root-ca.crt", "extension-apiserver-authentication")
_NOT_IN_GIT = (
    "some Secrets or ConfigMaps are not in git, and talosmith cannot tell whether something creates them"
)
_STORES = ("Secret", "SopsSecret", "SealedSecret", "ClusterSecret", "ExternalSecret", "OnePasswordItem")

_MOST_NAMED = 40
Fault = tuple[Severity, str, str]
Use = tuple[Applied, Reference]


def secret_refs(context: Context) -> Iterator[Finding]:
    return _Judge(context).findings()


class _Judge:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._providers = Providers([about.object for about in context.applied], context.terraform)
        self._scripts = Scripts(context)

    def findings(self) -> Iterator[Finding]:
        unexplained: dict[ObjectId, list[Use]] = defaultdict(list)
        hidden = set()
        for user, ref in self._uses():
            local = self._providers.within(ref.kind, ref.namespace)
            if ref.name in local.named:
                for lack in _missing_keys(ref, local, self._providers.unnamed(ref)):
                    yield self._finding(user, ref, lack, f"{_id(ref)} {lack[1]}")
            elif holder := next(iter(local.named.get(MARK, ())), None):
                hidden.add(holder.by.id)
            elif self._follows_from_a_misspelt_namespace(ref):
                continue
            elif fault := self._explained(user, ref):
                yield self._finding(user, ref, fault, str(_id(ref)))
            elif not self._providers.is_noted(ref):
                unexplained[_id(ref)].append((user, ref))
        yield from self._forgotten_or_unknown(unexplained)
        message = (
            "the names of its Secrets are encrypted, so any Secret is assumed to exist in this namespace"
        )
        fix = "encrypt it again with `encrypted_regex: ^(data|stringData)$`"
        for about in self._context.applied:
            if about.object.id in hidden:
                yield self._context.finding("unread", "note", about, message, fix)

    def _uses(self) -> Iterator[Use]:
        declared = ByTarget((target, target) for target in self._context.repository.cluster.check_secrets)
        issuer_namespace = _issuer_namespace(self._context)
        for user in self._context.applied:
            for ref in references(user.object, issuer_namespace):
                if ref.namespace and ref.name not in _ALWAYS_THERE and not declared.matching(_id(ref)):
                    yield user, ref

    def _finding(self, user: Applied, ref: Reference, fault: Fault, cause: str) -> Finding:
        severity, message, fix = fault
        finding = self._context.finding("secret-ref", severity, user, message, fix, ref.path, ref.name)
        return caused_by(_NOT_IN_GIT if severity == "note" else cause, finding)

    def _follows_from_a_misspelt_namespace(self, ref: Reference) -> bool:
        """Then `missing-namespace` names the cause."""
        return ref.namespace in self._context.misspelt_namespaces or _id(ref) in self._misplaced

    def _explained(self, user: Applied, ref: Reference) -> Fault | None:
        """By something that may make it, or by evidence of a mistake."""
        if maker := self._providers.naming(ref):
            return _may_make(ref, maker)
        if fault := self._wrong_namespace(user, ref) or self._wrong_name(ref):
            return fault
        maker = self._providers.namesake(ref)
        return _may_make(ref, maker) if maker else None

    def _wrong_name(self, ref: Reference) -> Fault | None:
        if self._scripts.create(ref):
            return None
        local = self._providers.within(ref.kind, ref.namespace)
        if holder := local.by_key.get(ref.name):
            message = f"{ref.name} is the name of a key in the {ref.kind} {holder.name}, not of a {ref.kind}"
            return "warning", message, f"name {holder.name} here, and {ref.name} as the key"
        if made := local.by_maker.get(ref.name):
            names = sorted({provider.name for provider in made})
            message = f"{ref.name} is the name of a {made[0].by.id.kind}, not of a {ref.kind}"
            return "warning", f"{message}; it creates {', '.join(names)}", f"name {' or '.join(names)} here"
        if not self._is_users_choice(ref):
            return None
        other = "ConfigMap" if ref.kind == "Secret" else "Secret"
        # An app's Secret and its ConfigMap often share a name.
        if ref.name in self._providers.within(other, ref.namespace).named and self._is_unused(other, ref):
            message = f"{ref.name} is the name of a {other}, not of a {ref.kind}"
            return "warning", message, f"refer to it as a {other}; {_declare(ref)}"
        if meant := local.near_misses.meant_by(ref.name):
            return "warning", _nothing(ref), f"did you mean {meant!r}? Or {_declare(ref)}"
        return None

    def _is_unused(self, kind: str, ref: Reference) -> bool:
        return kind == "Secret" or _id(ref)._replace(kind=kind) not in self._used

    def _wrong_namespace(self, user: Applied, ref: Reference) -> Fault | None:
        id = user.object.id
        elsewhere = self._providers.anywhere(ref.kind, ref.name)
        # Two charts may well choose one name, each for a Secret of its own.
        if not (elsewhere and self._is_users_choice(ref)):
            return None
        sure = ref.needed and self._all_is_read(ref) and not (elsewhere.is_guess or self._scripts.create(ref))
        severity: Severity = "error" if sure else "warning"
        if shared := elsewhere.shared:
            message = f"the {shared.id.kind} {shared.id.name} does not reach the namespace {ref.namespace}"
            return severity, message, f"add {ref.namespace} to its namespace patterns in {_place(shared)}"
        homes = first_of(elsewhere.namespaces, _MOST_NAMED)
        where = "runs in" if id.namespace == ref.namespace else "looks for it in"
        fix = "share it with a ClusterSecret or add it to this app's SopsSecret"
        if id.kind == "ClusterIssuer":
            fix = f"move it to {ref.namespace}, or use an Issuer"
        elif elsewhere.is_terraforms:
            fix = f"have Terraform create it in {ref.namespace} too, beside {_place(elsewhere.first.by)}"
            if ref.kind == "Secret":
                fix += ", or share it with a ClusterSecret"
        elif ref.kind != "Secret" or not user.app:
            fix = f"add a copy in {ref.namespace}"
        message = f"{ref.name} exists in namespace {homes}, but this {id.kind} {where} {ref.namespace}"
        return severity, message, f"{fix}; {_declare(ref)}"

    def _forgotten_or_unknown(self, unexplained: dict[ObjectId, list[Use]]) -> Iterator[Finding]:
        suspects = {id for id, uses in unexplained.items() if self._belongs_in_git(uses[0][1])}
        stored = sum(map(self._is_stored, self._providers.in_manifests))
        missing = sum(id.is_secret for id in suspects)
        # Many Secrets missing at once are a habit of making them by hand, and no oversight.
        all_in_git = stored > 0 and missing <= max(2, stored / 4)
        for id, uses in unexplained.items():
            forgotten = id in suspects and (all_in_git or not id.is_secret)
            forgotten = forgotten and not self._context.argo_cd_by_hand
            for user, ref in uses:
                fault: Fault = ("warning" if forgotten else "note", _nothing(ref), f"add it; {_declare(ref)}")
                yield self._finding(user, ref, fault, str(id))

    def _belongs_in_git(self, ref: Reference) -> bool:
        return self._is_users_choice(ref) and self._all_is_read(ref) and not self._scripts.mention(ref.name)

    def _is_stored(self, provider: Provider) -> bool:
        """Whether the user keeps this Secret in git. A chart makes some whatever the user does."""
        source = provider.by
        if source.id.kind != "Secret":
            return source.id.kind in _STORES
        return bool(source.line) or self._context.has_ciphertext(source.file)

    def _all_is_read(self, ref: Reference) -> bool:
        unread = self._context.gaps & {"", ref.namespace} or self._providers.unnamed(ref)
        return self._context.components_whole and not unread

    def _is_users_choice(self, ref: Reference) -> bool:
        """A name that only a chart knows is mostly of something that its programs make."""
        return ref.name in self._names_written

    @cached_property
    def _misplaced(self) -> set[ObjectId]:
        """What a misspelt namespace has, in the namespace that is meant."""
        return {
            ObjectId("", kind, right, name)
            for wrong, right in self._context.misspelt_namespaces.items()
            for kind in KINDS
            for name in self._providers.within(kind, wrong).named
        }

    @cached_property
    def _used(self) -> set[ObjectId]:
        return {_id(ref) for _, ref in self._uses()}

    @cached_property
    def _names_written(self) -> set[str]:
        texts = (file.source.text for file in self._context.files if is_manifest(file.path))
        return names_in(texts) | {provider.name for provider in self._providers.in_terraform}


def _id(ref: Reference) -> ObjectId:
    return ObjectId("", ref.kind, ref.namespace, ref.name)


def _place(source: KubeObject) -> str:
    return location(source.file, source.line)


def _nothing(ref: Reference) -> str:
    return f"nothing in git provides the {ref.kind} {ref.name} in the namespace {ref.namespace}"


def _declare(ref: Reference) -> str:
    return f"if something else creates it, add {_id(ref)} to `check.secrets` in cluster.yaml"


def _may_make(ref: Reference, maker: ObjectId) -> Fault:
    return "note", f"{_nothing(ref)}, though the {maker.kind} {maker.name} may create it", _declare(ref)


def _issuer_namespace(context: Context) -> str:
    """Empty if cert-manager itself is not in sight."""
    for each in context.of_kind("apps", "Deployment"):
        for argument in (str(a) for container in containers(each.body) for a in items_at(container, "args")):
            flag, _, value = argument.partition("=")
            if flag == "--cluster-resource-namespace":
                return each.id.namespace if value.startswith("$(") else value
    return "cert-manager" if any(e.object.id.namespace == "cert-manager" for e in context.applied) else ""


def _missing_keys(ref: Reference, local: Visible, unnamed: Sequence[Provider]) -> Iterator[Fault]:
    if (keys := local.keys_of(ref.name)) is None:
        return
    may_be_added = {key for provider in unnamed if provider.only_adds_keys for key in provider.keys or ()}
    for key in ref.keys:
        if key not in keys and key not in may_be_added:
            fix = f"add it in {_place(local.named[ref.name][0].by)}"
            if hint := did_you_mean(key, keys):
                fix = f"{hint} Or {fix}"
            message = f"the {ref.kind} {ref.name} has no key {key}; it has {first_of(keys, _MOST_NAMED)}"
            yield "error", message, fix
