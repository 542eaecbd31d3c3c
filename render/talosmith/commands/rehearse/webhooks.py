"""Admission webhooks. None can answer here, so the report says what each would have seen."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from talosmith.commands.rehearse.pods import makes_pods, pod_of
from talosmith.commands.rehearse.server import Server
from talosmith.model.findings import Finding, count
from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, lookup
from talosmith.model.selectors import selects

_GROUP = "admissionregistration.k8s.io"


def webhook_notes(
    server: Server, booted: Sequence[KubeObject], later: Sequence[KubeObject]
) -> Iterator[Finding]:
    """`booted` are the objects of a first boot, in their order; `later` all the others."""
    objects = [*booted, *later]
    listing = items_at(server.api.get("/api/v1/namespaces"), "items")
    labels = {each["metadata"]["name"]: each["metadata"]["labels"] for each in listing}
    for index, config in enumerate(objects):
        if config.id.group != _GROUP or not config.id.kind.endswith("WebhookConfiguration"):
            continue
        hooks = items_at(config.body, "webhooks")
        seen = [each for each in objects if any(_sees(hook, each, server, labels) for hook in hooks)]
        message = "no Pod runs here, so this webhook was not asked"
        message += f" about {count(len(seen), 'object')} that it would see" if seen else ""
        waits = (
            (position, hook)
            for position in range(index + 1, len(booted))
            for hook in hooks
            if hook.get("failurePolicy") != "Ignore" and _sees(hook, booted[position], server, labels)
        )
        fix = None
        if wait := next(waits, None):
            message += f"; at first boot, Talos waits at {booted[wait[0]].id} until it answers"
            if needed := _server_of(wait[1], booted, booted[wait[0] :]):
                message += f", which it cannot do without {needed.id}, and Talos has yet to create that"
                fix = "manifests apply in the order of their names: put that object before the webhook"
        yield Finding(
            rule="webhook",
            severity="warning" if fix else "note",
            message=message,
            file=config.file,
            line=config.line,
            object=config.id,
            fix=fix,
        )


def _server_of(hook: Any, objects: Sequence[KubeObject], pending: Sequence[KubeObject]) -> KubeObject | None:
    """The webhook's Service or its workload, if that is still pending."""
    wanted = ("", "Service", *(lookup(hook, "clientConfig", "service", key) for key in ("namespace", "name")))
    service = next((each for each in objects if each.id == wanted), None)
    if service is None:
        return None
    selector = {"matchLabels": lookup(service.body, "spec", "selector")}
    for each in pending:
        serves = selector["matchLabels"] and makes_pods(each) and each.id.namespace == service.id.namespace
        if each is service or (serves and selects(selector, _labels(pod_of(each)))):
            return each
    return None


def _sees(hook: Any, each: KubeObject, server: Server, labels: Mapping[str, Mapping[str, str]]) -> bool:
    resource = server.resource(each)
    if resource is None or each.id.group == _GROUP:
        return False
    scope = "Namespaced" if resource.namespaced else "Cluster"
    by_rule = any(
        {"*", "CREATE"}.intersection(items_at(rule, "operations"))
        and {"*", each.id.group}.intersection(items_at(rule, "apiGroups"))
        and {"*", "*/*", resource.plural, f"{resource.plural}/*"}.intersection(items_at(rule, "resources"))
        and lookup(rule, "scope", default="*") in ("*", scope)
        for rule in items_at(hook, "rules")
    )
    home = (
        (each.id.namespace or "default")
        if resource.namespaced
        else each.id.kind == "Namespace" and each.id.name
    )
    return (
        by_rule
        and selects(lookup(hook, "objectSelector"), _labels(each))
        and (not home or selects(lookup(hook, "namespaceSelector"), labels.get(home, {})))
    )


def _labels(each: KubeObject) -> Mapping[str, str]:
    return dict(lookup(each.body, "metadata", "labels", default={}))
