"""What templates see, and the external manifests, whose URLs are templates."""

from collections.abc import Container, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from talosmith.model import yaml
from talosmith.model.charts import ChartFolder
from talosmith.model.cluster import Node
from talosmith.model.components import ExternalManifest
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import InputError, RejectedError
from talosmith.model.paths import FieldPath, find, merged
from talosmith.model.schematic import EMPTY_SCHEMATIC
from talosmith.programs.sources import Sources
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.charts import fetch_chart
from talosmith.snapshot.includes import find_include
from talosmith.snapshot.secrets import Secrets, StandIns

if TYPE_CHECKING:
    from talosmith.snapshot.jinja import Expansion


def read_variables(
    repository: Repository, secrets: Secrets
) -> tuple[dict[str, Any], dict[EncryptedValue, Any]]:
    """`vars`, and the encrypted values among them. In each folder, the files come after cluster.yaml."""
    values: dict[str, Any] = {}
    hidden: dict[EncryptedValue, Any] = {}
    for part in repository.cluster_file.parts:
        values = merged(values, part.value.get("vars") or {})
        for file in (file for file in repository.layout.variables if file.folder == part.folder):
            opened = secrets.open(file, yaml.Reader.STRICT)
            for document in (each for each in opened.documents if each.value is not None):
                if not isinstance(document.value, dict):
                    fix = "write them as `name: value`"
                    raise InputError(
                        "the variables are not a mapping", file=file.path, line=document.line, fix=fix
                    )
                values = merged(values, document.value)
                hidden |= {key: opened.secrets[key] for key in document.secrets.values()}
    return values, {key: value for key, value in hidden.items() if find(values, key.path) is value}


def template_names(
    repository: Repository, sources: Sources | None, values: Mapping[str, Any], node: Node | None
) -> dict[str, Mapping[str, Any]]:
    """All that a template sees, with `values` as `vars`."""
    names: dict[str, Mapping[str, Any]] = {
        "cluster": repository.cluster_file.value
        | {"nodes": [_node(each) for each in repository.cluster.nodes]},
        "vars": values,
        "pins": {name: pin.version for name, pin in repository.pins.items()},
        "charts": _Charts(repository, sources),
    }
    if node:
        names["node"] = _node(node) | {
            "schematic": repository.schematic_for(node) or EMPTY_SCHEMATIC,
            "installerImage": repository.installer_for(node),
        }
    return names


def expand(
    file: SourceFile,
    repository: Repository,
    sources: Sources | None,
    secrets: Secrets,
    node: Node | None = None,
) -> tuple["Expansion", dict[EncryptedValue, Any]]:
    """With the secrets that it read. Without `sources`, a chart's version stands for its appVersion."""
    from talosmith.snapshot import jinja

    values, hidden = read_variables(repository, secrets)
    read: set[FieldPath] = set()
    variables = template_names(repository, sources, jinja.Watched(values, ("vars",), read), node)

    def used() -> dict[EncryptedValue, Any]:
        return {
            key: value
            for key, value in hidden.items()
            if any(("vars", *key.path[:length]) in read for length in range(1, len(key.path) + 1))
        }

    try:
        return jinja.expand(file, variables, partial(find_include, repository)), used()
    except RejectedError as error:
        error.secrets = set(used())
        raise


def external_manifests(
    repository: Repository, sources: Sources | None, names: Container[str] | None = None
) -> list[ExternalManifest]:
    """All, or those named."""
    return [
        ExternalManifest(name, _url(repository, sources, name))
        for name in repository.cluster.external_manifests
        if names is None or name in names
    ]


def is_plain(text: str) -> bool:
    """Whether Jinja would leave it as it is. Importing Jinja takes time."""
    return "{{" not in text and "{%" not in text and "{#" not in text


def _url(repository: Repository, sources: Sources | None, name: str) -> str:
    cluster_file, entry = repository.cluster_file, ("externalManifests", name)
    url, path = repository.cluster.external_manifests[name], cluster_file.part_with(entry).path
    if not is_plain(url):
        try:
            expansion, used = expand(
                SourceFile(path, url), repository, sources, StandIns(repository.cluster.stand_ins)
            )
        except InputError as error:
            raise (
                cluster_file.error(entry, error.message, error.fix) if error.file == path else error
            ) from None
        for secret in used:
            raise cluster_file.error(
                entry,
                f"the variable {secret} is encrypted, and this address appears in reports and in the lock",
                "give the address under `cluster.extraManifests` in a template for the control planes",
            )
        url = expansion.text
    if not url.strip().startswith(("https://", "http://")) or len(url.split()) > 1:
        message = f"{url.strip()!r} is not an https:// or http:// address"
        raise cluster_file.error(entry, message, "a file of your own belongs in bootstrap/")
    return url.strip()


def _node(node: Node) -> dict[str, Any]:
    """A missing address stays undefined, so that a template that needs it fails."""
    return {"name": node.name, "role": node.role, "groups": list(node.groups), "vars": node.vars} | (
        {"address": node.address} if node.address else {}
    )


class _Charts(Mapping[str, dict[str, str]]):
    """Fetches only the charts that a template asks about."""

    def __init__(self, repository: Repository, sources: Sources | None) -> None:
        self._repository, self._releases = repository, repository.releases
        self._sources = sources

    def __getitem__(self, name: str) -> dict[str, str]:
        ref = self._releases[name].ref
        if isinstance(ref, ChartFolder):
            app_version = ref.app_version
        elif self._sources:
            app_version = fetch_chart(self._repository, self._releases[name], self._sources).app_version
        else:
            app_version = ref.version.removeprefix("v")
        return {"version": ref.version, "appVersion": app_version}

    def __iter__(self) -> Iterator[str]:
        return iter(self._releases)

    def __len__(self) -> int:
        return len(self._releases)
