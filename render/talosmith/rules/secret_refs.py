"""`secret-ref`: a Secret or ConfigMap, or a key of one, that its namespace will not have."""

import re
from collections.abc import Iterator, Sequence

from talosmith.model.encrypted import MARK
from talosmith.model.errors import did_you_mean
from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import items_at, leaves
from talosmith.model.references import Reference, references
from talosmith.model.workloads import containers
from talosmith.rules.context import Context
from talosmith.rules.providers import Provider, providers
from talosmith.snapshot.snapshot import Applied

_ALWAYS_THERE = ("kube-root-ca.crt", "extension-apiserver-authentication")

Fault = tuple[Severity, str, str]


def secret_refs(context: Context) -> Iterator[Finding]:
    provided = [provider for each in context.applied for provider in providers(each.object)]
    declared = context.repository.cluster.check_secrets
    issuer_namespace = _issuer_namespace(context)
    seen = set()
    for each in context.applied:
        for ref in references(each.object, issuer_namespace):
            id = ObjectId("", ref.kind, ref.namespace, ref.name)
            if ref.name in _ALWAYS_THERE or not ref.namespace or any(t.matches(id) for t in declared):
                continue
            local = [p for p in provided if p.kind == ref.kind and p.reaches(ref.namespace)]
            here = [p for p in local if p.name == ref.name]
            if not here and (hidden := [p.by for p in local if p.name.startswith(MARK)]):
                yield _unknown_names(context, hidden[0])
                continue
            for severity, message, fix in (
                _missing_keys(ref, here) if here else [_absent(context, each, ref, provided)]
            ):
                if (each.object.file, message) not in seen:
                    seen.add((each.object.file, message))
                    yield context.finding("secret-ref", severity, each, message, fix, ref.path, ref.name)


def _unknown_names(context: Context, holder: KubeObject) -> Finding:
    message = "the names of its Secrets are encrypted, so any Secret is taken to exist in this namespace"
    fix = "encrypt it afresh with `encrypted_regex: ^(data|stringData)$`"
    about = next(each for each in context.applied if each.object is holder)
    return context.finding("unread", "note", about, message, fix)


def _issuer_namespace(context: Context) -> str:
    """Empty if cert-manager itself is not in sight."""
    for each in context.of_kind("apps", "Deployment"):
        for argument in (str(a) for container in containers(each.body) for a in items_at(container, "args")):
            flag, _, value = argument.partition("=")
            if flag == "--cluster-resource-namespace":
                return each.id.namespace if value.startswith("$(") else value
    return "cert-manager" if any(e.object.id.namespace == "cert-manager" for e in context.applied) else ""


def _missing_keys(ref: Reference, here: Sequence[Provider]) -> Iterator[Fault]:
    if any(each.keys is None for each in here):
        return
    keys = sorted({key for each in here for key in each.keys or ()})
    for key in ref.keys:
        if key not in keys:
            fix = did_you_mean(key, keys) or f"add it in {here[0].by.file}"
            yield "error", f"the {ref.kind} {ref.name} has no key {key}; it has {', '.join(keys)}", fix


def _absent(context: Context, user: Applied, ref: Reference, provided: Sequence[Provider]) -> Fault:
    alike = [each for each in provided if each.kind == ref.kind]
    local = [each for each in alike if each.reaches(ref.namespace)]
    target = f"{ref.kind}/{ref.namespace}/{ref.name}"
    declare = f"if something else makes it, add {target} to `check.secrets` in cluster.yaml"
    nothing = f"nothing in git provides the {ref.kind} {ref.name} in the namespace {ref.namespace}"
    if job := _job_naming(context, ref):
        return "warning", f"{nothing}, though the Job {job} may make it", declare
    if elsewhere := [each for each in alike if each.name == ref.name]:
        return _wrong_namespace(context, user, ref, elsewhere, declare)
    for each in local:
        if ref.name in (each.keys or ()):
            message = f"{ref.name} is the name of a key in the {ref.kind} {each.name}, not of a {ref.kind}"
            return "warning", message, f"name {each.name} here, and {ref.name} as the key"
    if made := [each for each in local if ref.name == each.by.id.name]:
        names = sorted({each.name for each in made})
        message = f"{ref.name} is the name of a {made[0].by.id.kind}, not of a Secret"
        return "warning", f"{message}; it makes {', '.join(names)}", f"name {' or '.join(names)} here"
    if other := next((e for e in provided if e.name == ref.name and e.reaches(ref.namespace)), None):
        message = f"{ref.name} is the name of a {other.kind}, not of a {ref.kind}"
        return "warning", message, f"refer to it as a {other.kind}; {declare}"
    hint = did_you_mean(ref.name, [each.name for each in local if abs(len(each.name) - len(ref.name)) < 3])
    return "warning", nothing, f"{hint or 'add it'}{' Or' if hint else ';'} {declare}"


def _wrong_namespace(
    context: Context, user: Applied, ref: Reference, elsewhere: Sequence[Provider], declare: str
) -> Fault:
    id = user.object.id
    # Two charts may well choose one name, each for a Secret of its own.
    written = bool(user.object.line) or ref.name in context.text_of(user.object.file)
    meant = written or any(each.by.line for each in elsewhere)
    sure = meant and ref.needed and context.components_whole and not context.gaps & {"", ref.namespace}
    severity: Severity = "error" if sure else "warning"
    if shared := next((each.by for each in elsewhere if each.patterns is not None), None):
        message = f"the {shared.id.kind} {shared.id.name} does not reach the namespace {ref.namespace}"
        return severity, message, f"add {ref.namespace} to its namespace patterns in {shared.file}"
    homes = ", ".join(sorted({each.by.id.namespace for each in elsewhere}))
    where = "runs in" if id.namespace == ref.namespace else "looks for it in"
    fix = "share it with a ClusterSecret or add it to this app's SopsSecret"
    if id.kind == "ClusterIssuer":
        fix = f"move it to {ref.namespace}, or use an Issuer"
    elif ref.kind != "Secret" or not user.app:
        fix = f"add a copy in {ref.namespace}"
    message = f"{ref.name} exists in namespace {homes}, but this {id.kind} {where} {ref.namespace}"
    return severity, message, f"{fix}; {declare}"


def _job_naming(context: Context, ref: Reference) -> str | None:
    """A Job whose command or script names it, and that can start without it."""
    word = re.compile(rf"(?<![\w.-]){re.escape(ref.name)}(?![\w-])")
    for job in context.of_kind("batch", "Job", "CronJob"):
        needs = {(each.kind, each.name) for each in references(job, "") if each.needed}
        if job.id.namespace != ref.namespace or (ref.kind, ref.name) in needs:
            continue
        texts = [str(w) for c in containers(job.body) for k in ("command", "args") for w in items_at(c, k)]
        for script in context.of_kind("", "ConfigMap"):
            if script.id.namespace == ref.namespace and ("ConfigMap", script.id.name) in needs:
                texts += (str(value) for _, value in leaves(script.body.get("data")))
        if any(map(word.search, texts)):
            return job.id.name
    return None
