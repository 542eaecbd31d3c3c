"""How Argo CD applies its apps, once they have all been retried as often as they need."""

import json
from dataclasses import replace
from typing import Any

from talosmith.commands.rehearse.answers import Answer
from talosmith.commands.rehearse.server import Server, annotated
from talosmith.model.argo import MANAGER, is_hook
from talosmith.model.objects import CRD, LAST_APPLIED, KubeObject
from talosmith.model.paths import lookup
from talosmith.snapshot.argo import App
from talosmith.talos.manifests import definitions_first


def sync(server: Server, apps: list[App]) -> list[tuple[App, Answer]]:
    """The apps are pooled, since one that needs another's CRD or Namespace succeeds on a retry."""
    owned = [(app, each) for app in apps for each in app.objects]
    declared = {each.id for _, each in owned}
    made = [(app, app.namespace_object) for app in apps if app.creates_namespace or app.sync_options is None]
    made = [
        (app, each)
        for app, each in made
        if each.id not in declared and (app.namespace_labels or not server.live(each))
    ]
    owners = {id(each): app for app, each in (*made, *owned)}

    def write(each: KubeObject) -> Answer:
        app = owners[id(each)]
        is_own = each.id in declared
        return replace(_write(server, each, app) if is_own else _apply(server, each), object=each)

    server.settle()
    objects = definitions_first([each for _, each in (*made, *owned)])
    answers = server.write_all(objects, write, "applying the apps' objects")
    return [(owners[id(answer.object)], answer) for answer in answers]


def _write(server: Server, each: KubeObject, app: App) -> Answer:
    own = [option.strip() for option in each.annotation("argocd.argoproj.io/sync-options").split(",")]
    # Nothing says how an app with no Application is applied, so it gets the method with no size limit.
    options = {*own, *(("ServerSideApply=true",) if app.sync_options is None else app.sync_options)}
    if (is_hook(each) or {"Replace=true", "Force=true"} <= options) and not _holds_others(each):
        server.delete(each)
    if "Replace=true" in options:
        return server.write(each, "replace" if server.live(each) else "create", MANAGER)
    if "ServerSideApply=true" in options and "ServerSideApply=false" not in own:
        return _apply(server, each)
    # Client-side apply keeps a copy of the object in an annotation, for which big CRDs are too big.
    sent = annotated(each, LAST_APPLIED, json.dumps(each.body, separators=(",", ":")))
    if live := server.live(each):
        before = json.loads(lookup(live, "metadata", "annotations", LAST_APPLIED, default="{}"))
        return server.write(each.changed(_with_removals(sent.body, before)), "merge", MANAGER)
    return server.write(sent, "create", MANAGER)


def _apply(server: Server, each: KubeObject) -> Answer:
    return server.write(each, "apply", MANAGER)


def _holds_others(each: KubeObject) -> bool:
    return each.id.is_namespace or each.id.kind == CRD


def _with_removals(new: Any, old: Any) -> Any:
    """`new` as a merge patch, with a null for each key that only `old` has."""
    if not (isinstance(new, dict) and isinstance(old, dict)):
        return new
    return dict.fromkeys(old) | {key: _with_removals(item, old.get(key)) for key, item in new.items()}
