"""From the files of one component to its objects, as helm or the user wrote them."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from talosmith.model import yaml
from talosmith.model.charts import Chart
from talosmith.model.components import Component
from talosmith.model.errors import InputError, RejectedError, StandInError
from talosmith.model.objects import IDENTITY, KubeObject, ObjectId, read_objects
from talosmith.model.paths import leaves, lookup, same, with_value
from talosmith.model.scopes import defined_kind
from talosmith.programs import helm
from talosmith.programs.sources import Sources
from talosmith.repo.files import SourceFile
from talosmith.repo.releases import Release
from talosmith.repo.repository import Repository
from talosmith.snapshot.chart_files import let_the_clock_move
from talosmith.snapshot.charts import fetch_chart
from talosmith.snapshot.hooks import unwanted_hooks
from talosmith.snapshot.inputs import Input, open_input
from talosmith.snapshot.secrets import OpenDocument, Secrets

Layer = tuple[Input, OpenDocument]
"""A values file, and the document that goes to helm."""

_KEY_AND_ODD_SPACE = re.compile(r"^[ -]*([\w./-]+:[\xa0\u3000])", re.MULTILINE)
_OBJECT_KEYS = frozenset(
    "kind metadata spec data stringData type addressType aggregationRule allowVolumeExpansion".split()
)
"""Those that people, or kubectl's sorting, put above `apiVersion`."""


def read_manifests(name: str, file: SourceFile, secrets: Secrets) -> Component:
    opened = secrets.open(file)
    try:
        objects = _written_objects(opened.documents, file, secrets)
    except InputError as error:
        error.fix = (
            f"{error.fix}. If this file is something else, list it under `skip` in cluster.yaml; "
            "a chart's values go in <name>-values.yaml, and Talos patches in talos.yaml"
        )
        raise
    return Component(name, file.path, tuple(objects), has_secrets=bool(opened.secrets))


class Templater:
    """Runs helm for the releases of one revision."""

    def __init__(self, repository: Repository, sources: Sources) -> None:
        self._repository, self._sources = repository, sources
        self._by_values: dict[tuple[str, ...], tuple[list[KubeObject], float]] = {}
        """With the time at which helm had finished."""
        self._by_output: dict[tuple[str, str], list[KubeObject]] = {}

    def component(self, release: Release, secrets: Secrets, *, later: bool = False) -> Component:
        """helm runs once for the same values. With `later` it runs again, to show what it generates again."""
        repository = self._repository
        chart = fetch_chart(repository, release, self._sources)
        layers, extras = read_values(repository, release, self._sources, secrets)
        key = (release.name, *(values.clear_text for _, values in layers))
        if later and key in self._by_values:
            let_the_clock_move(self._by_values[key][1], (chart.archive, *chart.dependencies), key[1:])
        try:
            if later or key not in self._by_values:
                objects = self._objects(release, chart, layers)
                self._by_values.setdefault(key, (objects, time.time()))
            else:
                objects = self._by_values[key][0]
        except RejectedError as error:
            error.file = self._blamed(error, release, chart, layers)
            error.secrets = {secret for _, values in layers for secret in values.secrets.values()}
            raise
        has_secrets = any(secrets.open(file).secrets for file in repository.secret_files(release.files))
        return Component(release.name, release.file.path, tuple(objects), tuple(extras), chart, has_secrets)

    def _objects(self, release: Release, chart: Chart, layers: Sequence[Layer]) -> list[KubeObject]:
        *below, last = [values.clear_text for _, values in layers] or [""]
        try:
            with helm.with_dependencies(chart.archive, chart.dependencies, chart.stale) as whole:
                output = helm.template(
                    whole,
                    release=release.name,
                    namespace=release.options.namespace,
                    values=last,
                    values_below=below,
                    kubernetes=self._repository.kubernetes,
                    api_versions=release.options.api_versions,
                )
            if (key := (release.name, output)) not in self._by_output:
                documents = map(_named, yaml.load_documents(output, "helm's output"))
                objects = read_objects(documents, release.file.path, generated=True)
                self._by_output[key] = _without_equal_crds(objects)
            return self._by_output[key]
        except InputError as error:
            if error.file == "helm's output":
                error.message = f"line {error.line} of the chart's output is {error.message}"
                error.fix = "report it to the chart's authors, or pin another version"
            error.file, error.line = release.file.path, None
            raise

    def _blamed(self, error: RejectedError, release: Release, chart: Chart, layers: Sequence[Layer]) -> str:
        """The first file with which helm fails in this way: a values file, or an own chart's template."""

        def fails(count: int) -> bool:
            try:
                self._objects(release, chart, layers[:count])
            except InputError as other:
                return other.message == error.message
            return False

        own = re.search(r"[\w.-]+/(templates/[\w./-]+\.\w+)", error.message) if not release.pin else None
        count = len(layers)
        while count > (0 if own else 1) and fails(count - 1):
            count -= 1
        if (
            own
            and not count
            and (chart.archive / own[1]).is_file()
            and "execution error" not in error.message
        ):
            error.fix = "correct the template"
            return f"{release.source}/{own[1]}"
        return layers[count - 1][0].file.path if count else release.file.path


def read_values(
    repository: Repository, release: Release, sources: Sources | None, secrets: Secrets
) -> tuple[list[Layer], list[KubeObject]]:
    """The values of each file that has any, and the further documents: of two namesakes, the later."""
    layers, extras = [], list[KubeObject]()
    for file in release.files:
        opened = open_input(file, repository, sources, secrets)
        with opened.placing_errors():
            values, further = split_values(opened.documents, file.path)
            objects = _written_objects(further, file, secrets)
        layers += [(opened, values)] if values else []
        replaced = {_in_namespace(each.id, release) for each in objects}
        extras = [each for each in extras if _in_namespace(each.id, release) not in replaced] + objects
    return layers, extras


def _in_namespace(id: ObjectId, release: Release) -> ObjectId:
    return id._replace(namespace=id.namespace or release.options.namespace)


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


def split_values(
    documents: Sequence[OpenDocument], file: str
) -> tuple[OpenDocument | None, Sequence[OpenDocument]]:
    """The values, if there are any, and the further documents."""
    first, *further = documents
    # A header, `---` and a Secret are one document to YAML. The values are empty, not that Secret.
    if all(lookup(first.value, *path) for path in IDENTITY - {("metadata", "namespace")}):
        _refuse_values_above(first, file)
        return None, documents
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
    documents: Sequence[OpenDocument], file: SourceFile, secrets: Secrets
) -> list[KubeObject]:
    for document in documents if secrets.keyless else ():
        for path in (path for path in document.secrets if path in IDENTITY):
            raise StandInError(
                f"{document.secrets[path]} is encrypted, "
                "so without the age key talosmith cannot tell which object this is",
                file=file.path,
                line=document.line_of(path),
                fix="encrypt the file again with `encrypted_regex: ^(data|stringData)$` in .sops.yaml"
                if file.is_sops
                else "take an object's kind, name and namespace from plain variables",
            )
    return read_objects(documents, file.path)
