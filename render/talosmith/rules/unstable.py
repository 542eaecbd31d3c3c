"""`unstable-render`: what a chart makes anew each time."""

from collections.abc import Iterator

from talosmith.compare.marks import NOTHING, Fields, Marks, Probed
from talosmith.compare.mask import Masker
from talosmith.compare.normalise import normalise
from talosmith.compare.objects import object_changes
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.model.paths import to_dotted
from talosmith.rules.context import Context
from talosmith.snapshot.argo import App
from talosmith.snapshot.argo.charts import ChartUse
from talosmith.snapshot.snapshot import Applied


def unstable_fields(context: Context, about: Applied, masker: Masker) -> Iterator[Finding]:
    each = about.object
    effect = "Argo CD will find the app out of sync" if about.app else "every roll-out changes it"
    if masker.is_unknown(each.id) and "ENC[" not in context.text_of(each.file):
        message = f"its name differs between two renders, so {effect}"
        yield context.finding(
            "unstable-render", "warning", about, message, "`drop` it, or give it a fixed name"
        )
    for path in masker.marks(each.id).unstable.paths:
        message = f"{to_dotted(path)} differs between two renders, so {effect}"
        yield context.finding(
            "unstable-render", "warning", about, message, _fix(each, str(path), about.app), path
        )


def probe_app(app: App, use: ChartUse) -> Masker:
    """Two fresh renders, since kustomize or Argo CD may have changed the app's objects."""
    fields = {
        (each.id.kind, each.id.name): Fields.between(normalise(each.before.body), normalise(each.after.body))
        for each in object_changes(use.render(use.values), use.render(use.values))
        if each.before and each.after
    }
    return Masker(lambda id: Probed({id: Marks(fields.get((id.kind, id.name), NOTHING))}))


def _fix(each: KubeObject, path: str, app: App | None) -> str:
    if each.id.name == "cilium-ca" or each.id.name.startswith("hubble-"):
        return "set `hubble.tls.auto.method: cronJob`, so that the cluster makes Hubble's certificates"
    if "caBundle" in path or ".crt" in path or ".key" in path:
        return "let cert-manager make the certificate, or give the chart an existing Secret"
    if each.id.kind == "Secret":
        return "set the value, encrypted, or give the chart an existing Secret"
    if "checksum" in path:
        return "mend the object that this is a checksum of"
    return "set the value, or " + (
        "add it to `ignoreDifferences`" if app else "`drop` the field in cluster.yaml"
    )
