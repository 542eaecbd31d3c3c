"""What templates see, and the external manifests, whose URLs are templates."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

from talosmith.model.cluster import Node
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import InputError
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.template import fetch_chart


def expand(
    text: str, file: str, repository: Repository, sources: Sources | None, node: Node | None = None
) -> str:
    """Without `sources` no chart is fetched, and its version stands for its appVersion."""
    if "{{" not in text and "{%" not in text and "{#" not in text:
        return text

    from talosmith.snapshot import jinja

    variables = {
        "cluster": repository.cluster_file.value
        | {"nodes": [_node(each) for each in repository.cluster.nodes]},
        "pins": {name: pin.version for name, pin in repository.pins.items()},
        "charts": _Charts(repository, sources),
    }
    return jinja.expand(text, variables | ({"node": _node(node)} if node else {}), file)


def external_manifests(
    repository: Repository, sources: Sources | None, names: Container[str] | None = None
) -> list[ExternalManifest]:
    """All, or those named."""
    manifests = []
    for name, template in repository.cluster.external_manifests.items():
        if names is not None and name not in names:
            continue
        path = ("externalManifests", name)
        try:
            url = expand(template, repository.cluster_file.path, repository, sources).strip()
        except InputError as error:
            raise repository.cluster_file.error(path, error.message, error.fix) from None
        if not url.startswith(("https://", "http://")) or len(url.split()) > 1:
            raise repository.cluster_file.error(
                path,
                f"{url!r} is not an https:// or http:// address",
                "a file of your own belongs in bootstrap/",
            )
        manifests.append(ExternalManifest(name, url))
    return manifests


def _node(node: Node) -> dict[str, Any]:
    """A missing address stays undefined, so that a template that needs it fails."""
    return {"name": node.name, "role": node.role, "vars": node.vars} | (
        {"address": node.address} if node.address else {}
    )


class _Charts(Mapping[str, dict[str, str]]):
    """Fetches only the charts that a template asks about."""

    def __init__(self, repository: Repository, sources: Sources | None) -> None:
        self._releases = repository.releases
        self._sources = sources

    def __getitem__(self, name: str) -> dict[str, str]:
        release = self._releases[name]
        app_version = (
            fetch_chart(release, self._sources).app_version
            if self._sources
            else release.ref.version.removeprefix("v")
        )
        return {"version": release.ref.version, "appVersion": app_version}

    def __iter__(self) -> Iterator[str]:
        return iter(self._releases)

    def __len__(self) -> int:
        return len(self._releases)
