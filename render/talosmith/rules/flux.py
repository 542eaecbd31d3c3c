"""Flux's apps are not read, and the report must say so."""

import re
from collections.abc import Iterator

from talosmith.model.findings import Finding
from talosmith.repo.files import is_yaml
from talosmith.rules.context import FLUX, Context

_API_VERSION = re.compile(rf"^apiVersion: *[\"']?({'|'.join(FLUX)})/", re.MULTILINE)


def flux_apps(context: Context) -> Iterator[Finding]:
    """One note, at the first file with such an object."""
    written = (
        file.path for file in context.files if is_yaml(file.path) and _API_VERSION.search(file.source.text)
    )
    applied = (about.object.file for about in context.applied if about.object.id.group in FLUX)
    if path := min((*applied, *written), default=None):
        yield Finding(
            rule="unread",
            severity="note",
            message="talosmith does not follow Flux's objects, so the apps that Flux applies were not read",
            file=path,
            fix="check them by other means, such as flux-local; `check.ignore` in cluster.yaml silences this",
        )
