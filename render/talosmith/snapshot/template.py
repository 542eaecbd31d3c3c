"""From one file in bootstrap/ to its objects, as helm or the user wrote them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from talosmith.model import yaml
from talosmith.model.charts import Chart
from talosmith.model.components import Component
from talosmith.model.errors import DownloadError, InputError, StandInError
from talosmith.model.objects import IDENTITY, KubeObject, read_objects
from talosmith.model.paths import leaves, lookup, same, with_value
from talosmith.model.scopes import defined_kind
from talosmith.model.versions import Version
from talosmith.programs import helm
from talosmith.programs.sources import Sources
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Release
from talosmith.snapshot.hooks import unwanted_hooks
from talosmith.snapshot.secrets import OpenDocument, OpenFile, Secrets

_KEY_AND_ODD_SPACE = re.compile(r"^[ -]*([\w./-]+:[\xa0\u3000])", re.MULTILINE)
_OBJECT_KEYS = frozenset(
    "kind metadata spec data stringData type addressType aggregationRule allowVolumeExpansion".split()
)
"""Those that people, or kubectl's sorting, put above `apiVersion`."""


def fetch_chart(release: Release, sources: Sources) -> Chart:
    try:
        return sources.chart(release.ref)
    except DownloadError as error:
        error.file, error.line = release.pin.file, release.pin.line
        raise


def read_manifests(name: str, file: SourceFile, secrets: Secrets) -> Component:
    opened = secrets.open(file)
    try:
        objects = _written_objects(opened.documents, opened, file, secrets)
    except InputError as error:
        error.fix = (
            f"{error.fix}. If this file is something else, list it under `skip` in cluster.yaml; "
            "a chart's values go in <name>-values.yaml, and Talos patches in talos.yaml"
        )
        raise
    return Component(name, file.path, tuple(objects), has_secrets=bool(opened.secrets))


def template_release(release: Release, chart: Chart, kubernetes: Version, secrets: Secrets) -> Component:
    opened = secrets.open(release.file)
    values, further = split_values(opened, release.file.path)
    extras = _written_objects(further, opened, release.file, secrets)
    objects = template_chart(release, chart.archive, values.clear_text if values else "", kubernetes)
    return Component(
        release.name, release.file.path, tuple(objects), tuple(extras), chart, bool(opened.secrets)
    )


def template_chart(release: Release, archive: Path, values: str, kubernetes: Version) -> list[KubeObject]:
    try:
        output = helm.template(
            archive,
            release=release.name,
            namespace=release.options.namespace,
            values=values,
            kubernetes=kubernetes,
            api_versions=release.options.api_versions,
        )
        documents = map(_named, yaml.load_documents(output, "helm's output"))
        return _without_equal_crds(read_objects(documents, release.file.path, generated=True))
    except InputError as error:
        if error.file == "helm's output":
            error.message = f"line {error.line} of the chart's output is {error.message}"
            error.fix = "report it to the chart's authors, or pin another version"
        error.file, error.line = release.file.path, None
        raise


def _without_equal_crds(objects: list[KubeObject]) -> list[KubeObject]:
    """Two subcharts may ship the same CRD, which helm installs once: helm/helm#12513."""
    first = {crd.id: crd for crd in reversed(objects) if defined_kind(crd)}
    return [o for o in objects if first.get(o.id, o) is o or not same(first[o.id].body, o.body)]


def _named(document: yaml.Document) -> yaml.Document:
    """A hook that will be dropped may leave its name to the server."""
    start = lookup(document.value, "metadata", "generateName")
    if not start or not unwanted_hooks(document.value):
        return document
    return replace(document, value=with_value(document.value, ("metadata", "name"), f"{start}*"))


def split_values(opened: OpenFile, file: str) -> tuple[OpenDocument | None, Sequence[OpenDocument]]:
    """The values, if there are any, and the further documents."""
    first, *further = opened.documents
    # A header, `---` and a Secret are one document to YAML. The values are empty, not that Secret.
    if all(lookup(first.value, *path) for path in IDENTITY - {("metadata", "namespace")}):
        _refuse_values_above(first, file)
        return None, opened.documents
    if not isinstance(first.value, dict | None):
        raise InputError(
            "the values are not a mapping", file=file, line=first.line, fix="write them as `key: value`"
        )
    _refuse_no_break_space(first, file)
    return first if first.value else None, further


def _refuse_no_break_space(document: OpenDocument, file: str) -> None:
    """Text from a web page may have one after a key. With no other key beside it, that is valid YAML."""
    for key in _KEY_AND_ODD_SPACE.finditer(document.text):
        texts = (value for _, value in leaves(document.value) if isinstance(value, str) and "\n" not in value)
        if any(text.startswith(key[1]) for text in texts):
            raise InputError(
                "a no-break or full-width space follows the colon, so this line is text and not a key",
                file=file,
                line=document.start + document.text.count("\n", 0, key.start()),
                fix="make it an ordinary space",
            )


def _refuse_values_above(document: OpenDocument, file: str) -> None:
    """They would become fields of the object, and helm would get none."""
    keys = list(document.value)
    if not _OBJECT_KEYS.issuperset(keys[: keys.index("apiVersion")]):
        raise InputError(
            "an object follows the values with no `---` before it, so the values would be lost",
            file=file,
            line=document.line_of(("apiVersion",)),
            fix=yaml.ADD_MARKER,
        )


def _written_objects(
    documents: Sequence[OpenDocument], opened: OpenFile, file: SourceFile, secrets: Secrets
) -> list[KubeObject]:
    skipped = len(opened.documents) - len(documents)
    for secret in opened.secrets if secrets.keyless else ():
        if secret.document >= skipped and secret.path in IDENTITY:
            raise StandInError(
                f"{secret} is encrypted, so without the key nobody can tell which object this is",
                file=file.path,
                line=opened.documents[secret.document].line_of(secret.path),
                fix="encrypt the file afresh with `encrypted_regex: ^(data|stringData)$` in .sops.yaml",
            )
    return read_objects(documents, file.path)
