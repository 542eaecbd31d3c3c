"""One app's objects at both revisions, and which of their values may be shown."""

import functools
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from talosmith.compare.marks import EVERYTHING, NOTHING, Marks, Probed
from talosmith.compare.mask import Masker, secret_data
from talosmith.compare.normalise import normalise
from talosmith.model.components import Component
from talosmith.model.encrypted import MARK
from talosmith.model.findings import Finding, some
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import FieldPath, leaves, to_dotted, with_value
from talosmith.model.scopes import Scopes
from talosmith.snapshot.argo import App, Found
from talosmith.snapshot.argo.sources import read_app
from talosmith.snapshot.probe import differences

HASHED = "-*"
"""It stands for the hash by which kustomize names a ConfigMap or Secret after its content."""
RE_ENCRYPTED = "changed or re-encrypted"

_HASH = re.compile(r"-[2456789bcdfghkmt]{10}$")
_CIPHERTEXT = re.compile(re.escape(MARK) + r"[^\]]*\]?")


def comparable(app: App) -> App:
    """Ciphertext goes first: it may appear where no mask reaches, as in the name of a list's item."""
    return replace(app, objects=tuple(map(_comparable, app.objects)))


def probe(found: Found | None, app: App, scopes: Scopes, rendered: float) -> Masker:
    """`app` is `comparable`, and was rendered by the time `rendered`."""
    first, later = Component(app.name, app.file, app.objects), []
    if found and found.reading and app.chart_uses:
        # A chart that stamps the time must get the chance to show it.
        time.sleep(min(1.0, max(0.0, int(rendered) + 1 - time.time())))
        again = replace(found, reading=read_app(found.wanted, found.reading.setting))
        later.append(replace(first, objects=comparable(again.app(scopes)).objects))
    unstable, unknown = differences(first, later)
    objects = {each.id: each for each in app.objects}

    @functools.cache
    def probed(id: ObjectId) -> Probed:
        if id not in objects:
            return Probed(unknown=unknown)
        secret = EVERYTHING if id in unknown else secret_data(normalise(objects[id].body))
        return Probed({id: Marks(unstable.get(id, NOTHING), secret)}, unknown)

    return Masker(probed)


def new_ciphertexts(old: App, new: App) -> Iterator[Finding]:
    before = {each.id: each for each in old.objects}
    for each in new.objects:
        if each.id in before and (now := _ciphertexts(each)):
            was = _ciphertexts(before[each.id])
            kept = set(was.values())
            if paths := [to_dotted(path) for path in now if path in was and now[path] not in kept]:
                yield Finding(
                    rule="secret-changed",
                    severity="note",
                    message=f"{some(paths, 'value')}: {RE_ENCRYPTED}",
                    object=_comparable(each).id,
                    file=each.file,
                    line=each.line,
                )


def _comparable(each: KubeObject) -> KubeObject:
    body = each.body
    if MARK in repr(body):
        body = _without_ciphertext({key: value for key, value in body.items() if key != "sops"})
    if each.id.kind in ("ConfigMap", "Secret") and _HASH.search(each.id.name):
        body = with_value(body, ("metadata", "name"), _HASH.sub(HASHED, each.id.name))
    return each if body is each.body else each.changed(body)


def _without_ciphertext(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_ciphertext(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_ciphertext(item) for item in value]
    return _CIPHERTEXT.sub("(encrypted)", value) if isinstance(value, str) else value


def _ciphertexts(each: KubeObject) -> dict[FieldPath, tuple[str, ...]]:
    found = leaves(each.body) if MARK in repr(each.body) else ()
    return {
        path: tuple(_CIPHERTEXT.findall(str(value)))
        for path, value in found
        if path[0] != "sops" and MARK in str(value)
    }
