"""The cluster and its nodes in cluster.yaml. That file is not encrypted, so a secret goes in a patch."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from talosmith.commands.importing.imported import Imported
from talosmith.commands.importing.talhelper import go
from talosmith.commands.importing.talhelper.keys import key_patch, setting
from talosmith.commands.importing.talhelper.patch import Patch
from talosmith.commands.importing.talhelper.talconfig import Entry, Talconfig
from talosmith.model.cluster import CONTROL_PLANE
from talosmith.model.paths import lookup
from talosmith.talos.config import MachineConfig
from talosmith.talos.derive import DELETE
from talosmith.talos.patches import hostname_patch

_NO_NAME, _NO_ENDPOINT = "cluster", "https://kubernetes.invalid:6443"


def name_and_endpoint(config: Talconfig) -> tuple[str, str]:
    name, endpoint = config.required("clusterName"), config.required("endpoint")
    return (
        config.source.name or _if_clear(config, name) or _NO_NAME,
        config.source.endpoint or _if_clear(config, endpoint) or _NO_ENDPOINT,
    )


def node_names(config: Talconfig) -> dict[Entry, list[str]]:
    """An entry with several addresses is as many nodes, which share one config."""
    names: dict[Entry, list[str]] = {}
    taken: set[str] = set()
    for entry in config.entries:
        hostname = re.sub(r"[^a-z0-9.]+", "-", _if_clear(config, entry.own["hostname"]).lower()).strip("-.")
        count, base = len(_addresses(config, entry)), hostname or entry.role
        numbered = [f"{base}-{number}" for number in range(1, count + len(taken) + 1)]
        candidates = [base, *numbered] if hostname and count == 1 else numbered
        names[entry] = [name for name in candidates if name not in taken][:count]
        taken.update(names[entry])
    return names


def addresses(config: Talconfig, entry: Entry, imported: Imported) -> list[str | None]:
    if not config.variables.has_secret(entry.own.get("ipAddress")):
        return [address or None for address in _addresses(config, entry)]
    imported.note(
        "warning",
        "an ipAddress comes from an encrypted variable, so cluster.yaml gives that node no `address`",
        file=config.label,
        fix="add it if it may be in plain text; until then talosmith reaches the node by its name",
    )
    return [None for _ in _addresses(config, entry)]


def has_its_name(config: Talconfig, entry: Entry, names: list[str]) -> bool:
    """Whether the node's name in cluster.yaml is the hostname that talhelper sets."""
    return not config.is_true(entry.own.get("ignoreHostname")) and names == [
        _if_clear(config, entry.own["hostname"])
    ]


def output_name(config: Talconfig, entry: Entry) -> str:
    data = {
        "ClusterName": str(config.real(config.get("clusterName"))),
        "Hostname": str(config.real(entry.own["hostname"])),
        "IPAddress": str(config.real(entry.own.get("ipAddress") or "")),
        "Role": entry.role,
    }
    if template := entry.get("filenameTmpl"):
        return go.render(config.real(template), data, config.label)
    return f"{data['ClusterName']}-{data['Hostname']}.yaml"


def corrections(
    config: Talconfig, entry: Entry, names: list[str], imported: Imported, defaults: MachineConfig
) -> Iterator[Patch]:
    """The patches that give a node the real values, where cluster.yaml has others."""
    name, endpoint = config.get("clusterName"), config.get("endpoint")
    if imported.name != str(config.real(name)):
        yield key_patch(config, "name", "cluster", setting("cluster.clusterName", name))
        if not config.source.name:
            _note_placeholder(config, imported, "clusterName", "--name")
    if imported.endpoint != config.real(endpoint):
        yield key_patch(config, "endpoint", "cluster", setting("cluster.controlPlane.endpoint", endpoint))
        if not config.source.endpoint:
            _note_placeholder(config, imported, "endpoint", "--endpoint")
        # Before 1.12, talosctl puts the endpoint's host into the API server's certificate.
        if entry.role == CONTROL_PLANE and lookup(defaults.main, "cluster", "apiServer", "certSANs"):
            host = urlsplit(config.real(endpoint)).hostname
            host = (
                config.variables.hide("endpointHost", host) if config.variables.has_secret(endpoint) else host
            )
            for value in (DELETE, [host]):
                yield key_patch(config, "endpoint", "role", setting("cluster.apiServer.certSANs", value))
    if not config.is_true(entry.own.get("ignoreHostname")) and not has_its_name(config, entry, names):
        yield key_patch(
            config, "hostname", "node", hostname_patch(entry.own["hostname"], [], imported.config_version)
        )


def _note_placeholder(config: Talconfig, imported: Imported, key: str, option: str) -> None:
    imported.note(
        "warning",
        f"{key} comes from an encrypted variable, so cluster.yaml has a placeholder "
        "and a patch sets the real one",
        file=config.label,
        fix=f"if it may be in plain text, import with {option}; other commands use the value in cluster.yaml",
    )


def _if_clear(config: Talconfig, value: Any) -> str:
    return "" if config.variables.has_secret(value) else str(config.real(value))


def _addresses(config: Talconfig, entry: Entry) -> list[str]:
    return [address.strip() for address in str(config.real(entry.own.get("ipAddress") or "")).split(",")]
