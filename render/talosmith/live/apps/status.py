"""What a live Application says of itself."""

import contextlib
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any

from talosmith.model.argo import Settings
from talosmith.model.durations import parse_duration
from talosmith.model.errors import TalosmithError
from talosmith.model.objects import Body, ObjectId
from talosmith.model.paths import FieldPath, items_at, leaves, lookup

PATIENCE = timedelta(minutes=15)

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
# Argo CD's messages quote manifests, patches and addresses with logins. Only these words come through.
_REASONS = re.compile(
    r"field is immutable|is forbidden|is invalid|admission webhook|failed calling webhook|exceeded quota"
    r"|authentication required|repository not found|app path does not exist|unable to resolve"
    r"|failed to generate manifests?|could not find the requested resource|is not permitted"
    r"|connection refused|deadline exceeded|too long|backoff limit|will wipe out all resources"
    r"|exceeds the kubernetes resource size limit"
)


@dataclass(frozen=True)
class Application:
    body: Body = field(repr=False)

    def status(self, *path: str) -> Any:
        return lookup(self.body, "status", *path)

    @property
    def commits(self) -> list[str]:
        """Those that Argo CD has compared the cluster with. A chart has a version instead."""
        revisions = self.status("sync", "revisions") or [self.status("sync", "revision")]
        return [text for text in dict.fromkeys(map(str, revisions)) if _COMMIT.fullmatch(text)]

    def conditions(self, level: str) -> dict[str, str]:
        """The message of each condition whose type ends in `Error`, or in `Warning`."""
        conditions = items_at(self.status("conditions"))
        messages = {str(lookup(entry, "type")): str(lookup(entry, "message")) for entry in conditions}
        return {kind: text for kind, text in messages.items() if re.fullmatch(f"[A-Za-z]+{level}", kind)}

    @property
    def errors(self) -> dict[str, str]:
        return self.conditions("Error")

    @property
    def resources(self) -> list[ObjectId]:
        return list(map(object_id, items_at(self.status("resources"))))

    @property
    def out_of_sync(self) -> dict[ObjectId, bool]:
        """Each object that Argo CD would sync, and whether it would prune it."""
        if self.status("sync", "status") != "OutOfSync":
            return {}
        return {
            object_id(entry): bool(lookup(entry, "requiresPruning"))
            for entry in items_at(self.status("resources"))
            if lookup(entry, "status") == "OutOfSync" and not lookup(entry, "hook")
        }

    def has_stopped(self, settings: Settings) -> bool:
        """Whether the controller is long overdue. At an interval of zero it waits for webhooks."""
        if not (last := self.status("reconciledAt")):
            return age(lookup(self.body, "metadata", "creationTimestamp")) > PATIENCE
        interval, limit = str(settings.get("timeout.reconciliation", "")), PATIENCE
        with contextlib.suppress(TalosmithError):
            limit += 2 * parse_duration(interval, "")
        return not re.fullmatch(r"0+[hms]?", interval) and age(last) > limit


def age(time: Any) -> timedelta:
    with contextlib.suppress(ValueError, TypeError):
        return datetime.now(UTC) - datetime.fromisoformat(time)
    return timedelta.max


def object_id(entry: Any) -> ObjectId:
    return ObjectId(*(str(lookup(entry, key, default="")) for key in ObjectId._fields))


def reasons(*messages: Any) -> str:
    """The well-known words in some messages of Argo CD, in brackets."""
    found = dict.fromkeys(_REASONS.findall(" ".join(map(str, messages)).lower()))
    return f" ({', '.join(found)})" if found else ""


def render_inputs(application: Body | None) -> dict[FieldPath, Any]:
    """The fields that decide what is rendered. Argo CD drops empty ones, except among Helm's values."""
    spec = {key: lookup(application, "spec", key) for key in ("source", "sources", "destination")}
    return {
        path: value
        for path, value in leaves(spec)
        if value or (value is not None and "valuesObject" in path[:-1])
    }
