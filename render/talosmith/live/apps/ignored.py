"""The fields that are not drift in an app: Argo CD's tracking metadata, and `ignoreDifferences`."""

import contextlib
import functools
from typing import Any

from talosmith.compare.fields import Change
from talosmith.compare.live.differences import Difference
from talosmith.compare.live.writers import owners
from talosmith.compare.marks import Fields
from talosmith.live.drift.observe import Observed
from talosmith.model.argo import INSTALLATION_ID, TRACKING_ID, Settings, Tracking, ignore_rules, rule_applies
from talosmith.model.objects import Body, ObjectId
from talosmith.model.paths import ABSENT, FieldPath, items_at, parse_pointer, to_pointer

_NOTES = "/metadata/annotations/argocd.argoproj.io~1"
_BUILT_IN_RULES = (
    {"group": "*", "kind": "*", "jsonPointers": [to_pointer(TRACKING_ID), to_pointer(INSTALLATION_ID)]},
    # It adds this to the Namespace of `managedNamespaceMetadata`.
    {"kind": "Namespace", "jsonPointers": [f"{_NOTES}sync-options"]},
    # How a person asks for a sync or a refresh.
    {"group": "argoproj.io", "kind": "Application", "jsonPointers": ["/operation", f"{_NOTES}refresh"]},
)


class IgnoredFields:
    """Of one app."""

    def __init__(self, settings: Settings, id: ObjectId, application: Body) -> None:
        self._rules = [*_BUILT_IN_RULES, *ignore_rules(settings, application)]
        self._id, self._tracking = id, Tracking.of(settings)
        self.unevaluated: set[str] = set()
        """The jq expressions that were needed, and could not be evaluated."""

    def heeded(self, observed: Observed) -> list[Difference]:
        """Rules are tried from the cheapest on, so that jq runs only where it can matter."""
        live, is_label = observed.live, self._tracking.is_label
        found = [d for d in observed.differences if not is_label(d.change.right, d.change.after, self._id)]
        rules = [rule for rule in self._rules if rule_applies(rule, observed.wanted.id)]

        def listed(key: str) -> list[str]:
            return [str(entry) for rule in rules for entry in items_at(rule, key)]

        pointers, managers = list(map(parse_pointer, listed("jsonPointers"))), listed("managedFieldsManagers")
        found = _outside(found, pointers, pointers)
        found = [d for d in found if not _is_owned(observed, d.change, managers)]
        for expression in listed("jqPathExpressions") if found else ():
            found = _outside(
                found, self._paths(expression, observed.wanted.body), self._paths(expression, live)
            )
        return found

    def _paths(self, expression: str, body: Body | None) -> list[FieldPath]:
        program = _compiled(expression)
        paths: list[list[Any]] = []
        # Argo CD too skips an expression that fails on an object, as on one that lacks a list.
        with contextlib.suppress(ValueError):
            paths = program.input_value(body).all() if program else []
        if not program or any(isinstance(step, dict) for path in paths for step in path):  # a slice
            self.unevaluated.add(expression)
        return list(map(tuple, paths))


@functools.cache
def _compiled(expression: str) -> Any:
    import jq  # type: ignore[import-not-found]

    with contextlib.suppress(ValueError):
        return jq.compile(f"path({expression}\n)")
    return None


def _outside(found: list[Difference], in_git: list[FieldPath], live: list[FieldPath]) -> list[Difference]:
    """A pointer spells an index as text, so all steps are compared as text."""
    left, right = (Fields(frozenset(map(_as_text, paths))) for paths in (in_git, live))
    return [
        difference
        for difference in found
        if not left.covers(_as_text(difference.change.left))
        and not right.covers(_as_text(difference.change.right))
    ]


def _as_text(path: FieldPath) -> FieldPath:
    return tuple(map(str, path))


def _is_owned(observed: Observed, change: Change, managers: list[str]) -> bool:
    if not managers or not observed.live or change.after is ABSENT:
        return False
    return any(writer.name in managers for writer in owners(observed.live, observed.writers, change.right)[0])
