"""`unstable-render`: what a chart generates again each time."""

from collections.abc import Sequence
from typing import Any

from talosmith.compare.marks import NOTHING, Fields, Marks, Probed
from talosmith.compare.mask import Masker
from talosmith.compare.normalise import normalise
from talosmith.compare.objects import object_changes
from talosmith.model.argo import ignore_rules, is_hook, rule_applies
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import FieldPath, items_at, lookup, to_dotted, to_pointer
from talosmith.rules.causes import caused_by
from talosmith.rules.context import Context
from talosmith.snapshot.argo import App
from talosmith.snapshot.argo.charts import ChartUse
from talosmith.snapshot.snapshot import Applied

_CERTIFICATE = ("caBundle", ".crt", ".key")


def unstable_fields(context: Context, objects: Sequence[Applied], masker: Masker) -> list[Finding]:
    """`objects` are those of one chart."""
    found, checksums = [], []
    for about in objects:
        made, app = about.object, about.app
        # Argo CD does not compare hooks.
        if app and is_hook(made):
            continue
        effect = "Argo CD will find the app out of sync" if app else "every roll-out changes it"
        if masker.is_unknown(made.id) and not context.has_ciphertext(made.file):
            message = f"its name differs between two renders, so {effect}"
            fix = "`drop` it, or give it a fixed name"
            found.append(
                caused_by(str(made.id), context.finding("unstable-render", "warning", about, message, fix))
            )
        for path in masker.marks(made.id).unstable.paths:
            rules = ignore_rules(context.argo_settings, app.application) if app else ()
            if any(_ignores(rule, made.id, path) for rule in rules):
                continue
            message = f"{to_dotted(path)} differs between two renders, so {effect}"
            finding = context.finding(
                "unstable-render", "warning", about, message, _fix(made, str(path), app), path
            )
            if "checksum" in str(path):
                checksums.append(finding)
            elif any(word in str(path) for word in _CERTIFICATE):
                found.append(caused_by(f"{about.owner} {made.file} certificates", finding))
            else:
                found.append(caused_by(f"{made.id} {path}", finding))
    # A checksum only follows what it is taken of.
    return [*found, *(caused_by(found[0].cause if found else str(f.file), f) for f in checksums)]


def _ignores(rule: Any, id: ObjectId, path: FieldPath) -> bool:
    """A jq expression is not evaluated, and counts for the whole object."""
    pointers = tuple(f"{str(pointer).rstrip('/')}/" for pointer in items_at(rule, "jsonPointers"))
    covers = bool(lookup(rule, "jqPathExpressions")) or f"{to_pointer(path)}/".startswith(pointers)
    return covers and rule_applies(rule, id)


def probe_app(app: App, use: ChartUse) -> Masker:
    """It compares the chart's own output, since kustomize or Argo CD may have changed the app's objects."""
    fields = {
        (each.id.kind, each.id.name): Fields.between(normalise(each.before.body), normalise(each.after.body))
        for each in object_changes(use.objects, use.again())
        if each.before and each.after
    }
    return Masker(lambda id: Probed({id: Marks(fields.get((id.kind, id.name), NOTHING))}))


def _fix(each: KubeObject, path: str, app: App | None) -> str:
    if each.id.name == "cilium-ca" or each.id.name.startswith("hubble-"):
        return "set `hubble.tls.auto.method: cronJob`, so that the cluster makes Hubble's certificates"
    if any(word in path for word in _CERTIFICATE):
        return "let cert-manager make the certificate, or give the chart an existing Secret"
    if each.id.kind == "Secret":
        return "set the value, encrypted, or give the chart an existing Secret"
    if "checksum" in path:
        return "correct the object that this is a checksum of"
    return "set the value, or " + (
        "add it to `ignoreDifferences`" if app else "`drop` the field in cluster.yaml"
    )
