"""Telling a real rejection from one that a stand-in may have caused."""

from collections.abc import Callable, Mapping
from typing import Any

from talosmith.commands.rehearse.answers import Answer, Reason, path_of
from talosmith.commands.rehearse.revision import Revision
from talosmith.model.components import Component
from talosmith.model.encoding import to_base64
from talosmith.model.errors import StandInError
from talosmith.model.objects import Body, KubeObject, ObjectId
from talosmith.model.paths import ABSENT, FieldPath, find, leaves, with_value, without
from talosmith.snapshot.secrets import StandIns

Retry = Callable[[KubeObject], Answer]
"""Tries another form of the object in the same way, and changes nothing."""


class StandInJudge:
    def __init__(self, revision: Revision, before: Mapping[ObjectId, KubeObject]) -> None:
        """`before` are the objects that an upgrade starts from."""
        self._revision = revision
        self._before = before
        self._components = {
            file: each
            for each in revision.snapshot.rendering().components
            if each.has_secrets
            for file in each.files
        }

    def real_reasons(self, answer: Answer, retry: Retry) -> tuple[Reason, ...]:
        """Raises if a stand-in may be behind every cause."""
        each = answer.object
        component = self._components.get(each.file)
        if component is None:
            return answer.reasons
        masker = self._revision.snapshot.masker
        paths = _written_paths(each.body, masker.marks(each.id).secret.paths)
        self._revision.snapshot.require("probe")
        if masker.is_unknown(each.id):
            raise self._error(answer, component, each.body)
        if not paths:
            return answer.reasons
        lasting = {*retry(each.changed(self._neutral(each, paths))).reasons}
        if answer.status in (403, 404):
            # Admission comes after validation, which an object fails that lacks, say, its image.
            lasting |= {*retry(self._with_other_secrets(each, component)).reasons}
        real = [c for c in answer.reasons if c in lasting or _is_elsewhere(c, each.body, paths)]
        if not real:
            named = [
                path for path in paths if not all(_is_elsewhere(c, each.body, [path]) for c in answer.reasons)
            ]
            raise self._error(answer, component, [find(each.body, path) for path in named])
        return tuple(real)

    def _neutral(self, each: KubeObject, paths: list[FieldPath]) -> Body:
        """With each secret field as it was before the upgrade, or else left out."""
        body, old = each.body, self._before.get(each.id)
        for path in reversed([path for path, _ in _branches(body) if path in paths]):
            earlier = find(old.body, path) if old else ABSENT
            body = without(body, path) if earlier is ABSENT else with_value(body, path, earlier)
        return body

    def _with_other_secrets(self, each: KubeObject, component: Component) -> KubeObject:
        revision = self._revision
        secrets = StandIns(revision.repository.cluster.stand_ins, variant=1)
        other = revision.snapshot.renderer.again(component.name, revision.snapshot.rendering(), secrets)
        return next((twin for twin in other.all_objects if twin.id == each.id), each)

    def _error(self, answer: Answer, component: Component, suspect: Any) -> StandInError:
        repository, secrets = self._revision.repository, self._revision.snapshot.secrets
        files = repository.secret_files(repository.layout.files_of(component.name))
        used = {key: value for file in files for key, value in secrets.open(file).secrets.items()}
        texts = [str(value) for _, value in leaves(suspect)]
        keys = [
            key
            for key, value in used.items()
            if any(form in text for text in texts for form in (str(value), to_base64(str(value))))
        ]
        reasons = "; ".join(": ".join(filter(None, (each.field, each.text))) for each in answer.reasons)
        return StandInError(
            secrets.scrub(f"the server rejects {answer.object.id}: {reasons}")
            + f"\nThe stand-in for {' or '.join(dict.fromkeys(map(str, keys or used)))} may be the cause.",
            file=component.file,
            fix="give it a `format` or `value` under `standIns` in cluster.yaml"
            + "; a `value` also settles whether it was changed or re-encrypted" * bool(self._before),
        )


def _written_paths(body: Body, paths: list[FieldPath]) -> list[FieldPath]:
    """Probing folds a Secret's stringData into its data."""
    unfolded = [("stringData", *path[1:]) for path in paths if path[:1] == ("data",)]
    return [path for path in (*paths, *unfolded) if path and find(body, path) is not ABSENT]


def _branches(value: Any, path: FieldPath = ()) -> list[tuple[FieldPath, Any]]:
    """Every field, in the order of the document, so that removing from the end keeps indexes right."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [(path, value), *(each for key, item in items for each in _branches(item, (*path, key)))]


def _is_elsewhere(reason: Reason, body: Body, paths: list[FieldPath]) -> bool:
    """Whether the cause names a field that is neither above nor below any of `paths`."""
    named = path_of(reason.field, body)
    if body["kind"] == "Secret" and reason.field.startswith("data"):
        named = ()  # the server folds stringData too
    return all(named[: len(path)] != path[: len(named)] for path in paths)
