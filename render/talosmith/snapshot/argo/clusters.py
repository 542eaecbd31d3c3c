"""The clusters that Argo CD knows, as far as their Secrets are in git."""

import base64
import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talosmith.model import encrypted
from talosmith.model.argo import IN_CLUSTER
from talosmith.model.encoding import to_base64
from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, lookup
from talosmith.repo.files import SourceFile, read_file

_TYPE = "argocd.argoproj.io/secret-type"


@dataclass(frozen=True, kw_only=True)
class Cluster:
    """None stands for a value that is encrypted, or that an operator fills in."""

    name: str | None
    server: str | None
    project: str | None = ""
    labels: Mapping[str, str | None] = field(default_factory=dict)
    annotations: Mapping[str, str | None] = field(default_factory=dict)
    file: str | None = None
    """Where its Secret is. None for this cluster as Argo CD knows it without one."""

    @property
    def is_this_one(self) -> bool:
        return is_in_cluster(self.server or "")


def is_in_cluster(server: str) -> bool:
    return server.startswith(IN_CLUSTER)


def clusters_in(objects: Iterable[KubeObject], root: Path) -> list[Cluster]:
    """This cluster is always among them."""
    found = [_cluster(secret, holder, root) for holder in objects for secret in _cluster_secrets(holder)]
    if not any(cluster.is_this_one for cluster in found):
        found.append(Cluster(name="in-cluster", server=IN_CLUSTER))
    return [cluster for index, cluster in enumerate(found) if cluster not in found[:index]]


def holds_cluster(holder: KubeObject) -> bool:
    return bool(_cluster_secrets(holder))


def _cluster_secrets(holder: KubeObject) -> list[Any]:
    return [secret for secret in _secrets(holder) if lookup(secret, "metadata", "labels", _TYPE) == "cluster"]


def _secrets(holder: KubeObject) -> Iterator[Any]:
    """The Secret itself, or those that an operator makes of the object."""
    spec = lookup(holder.body, "spec")
    if holder.id.is_secret:
        yield holder.body
    elif holder.id.kind == "SopsSecret":
        yield from ({**t, "metadata": t} for t in items_at(spec, "secretTemplates") if isinstance(t, dict))
    elif holder.id.kind in ("ExternalSecret", "SealedSecret"):
        template = lookup(spec, "target", "template") or lookup(spec, "template")
        metadata = lookup(template, "metadata") or holder.body["metadata"]
        yield {"metadata": metadata, "stringData": lookup(template, "data")}


def _cluster(secret: Any, holder: KubeObject, root: Path) -> Cluster:
    # Talos's layer has opened its files, so only the text on disk tells which values are public.
    on_disk = read_file(root, holder.file).text if SourceFile(holder.file, "").is_sops else None

    def public(value: Any) -> str | None:
        text = str(value)
        is_hidden = on_disk is not None and not (
            _is_written(text, on_disk) or _is_written(to_base64(text), on_disk)
        )
        return None if value is None or is_hidden or encrypted.MARK in text or "{{" in text else text

    def data(key: str) -> str | None:
        value, encoded = lookup(secret, "stringData", key), lookup(secret, "data", key)
        if value is None and encoded is None:
            return "" if holder.id.kind in ("Secret", "SopsSecret") else None
        with contextlib.suppress(ValueError):
            value = base64.b64decode(str(encoded), validate=True).decode() if value is None else value
        return public(value)

    def metadata(key: str) -> dict[str, str | None]:
        entries = lookup(secret, "metadata", key)
        return {name: public(value) for name, value in entries.items()} if isinstance(entries, dict) else {}

    return Cluster(
        name=data("name"),
        server=data("server"),
        project=data("project"),
        labels=metadata("labels") | {_TYPE: "cluster"},
        annotations=metadata("annotations"),
        file=holder.file,
    )


def _is_written(value: str, text: str) -> bool:
    """As a whole YAML key or value, and not by chance within a ciphertext."""
    return bool(re.search(rf"""(?<![^\s"']){re.escape(value)}:?(?![^\s"'])""", text))
