"""From what a reader found to the files of a repository, still in memory."""

import contextlib
import ipaddress
import re
from collections.abc import Iterator
from typing import Any

from talosmith.commands.importing.imported import Imported, ImportedFile, ImportedNode
from talosmith.model import pins, yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import leaves, to_pointer
from talosmith.model.versions import spell
from talosmith.model.workloads import cni_name
from talosmith.rules.network import CNI_PATH
from talosmith.snapshot.assemble import require_whole_bundle
from talosmith.talos.config import MachineConfig
from talosmith.writing import scaffold

VARS_FILE = "talos-vars.sops.yaml"

_FORMATS = {
    "mac": r"([0-9a-fA-F]{2}:){5}[0-9a-fA-F]{2}",
    "url": r"https?://\S+",
    "host-port": r"[\d.]+:\d+",
    "hostname": r"([a-z0-9-]+\.)+[a-z]{2,}",
    "wireguard-key": r"[A-Za-z0-9+/]{43}=",
}


def planned_files(imported: Imported, origin: str) -> list[ImportedFile]:
    """All of bootstrap/, in plain text. `origin` is the label of the old tool's main file."""
    bundle = imported.bundle
    value = yaml.load(bundle.text, bundle.label, yaml.Reader.STRICT)
    require_whole_bundle(value, bundle.label)
    try:
        certificate = scaffold.ca_certificate(bundle.text)
    except (ValueError, TypeError):
        raise InputError(
            "certs.k8s.crt is not a certificate in base64",
            file=bundle.label,
            fix="restore the bundle from git",
        ) from None
    files = {file.name: file for file in imported.files}
    first = files.get("talos.yaml", ImportedFile("talos.yaml", "", origin))
    files[first.name] = ImportedFile(first.name, _pins(imported) + first.text, first.origin)
    own = [
        ImportedFile("cluster.yaml", _cluster_file(imported), origin),
        ImportedFile("talos-secrets.sops.yaml", bundle.text, bundle.label),
        ImportedFile("apiserver-ca.crt", certificate, bundle.label),
    ]
    if imported.secret_vars:
        own.append(ImportedFile(VARS_FILE, yaml.dump(imported.secret_vars), origin))
    return [*own, *files.values()]


def cni_exemption(config: MachineConfig) -> str:
    """For the end of cluster.yaml, if something else installs the CNI. `config` is a control plane's."""
    if config.cni != "none" or any(map(cni_name, config.objects)):
        return ""
    entry = {
        "rule": "talos-network",
        "path": CNI_PATH,
        "reason": "The CNI is installed by other means. Remove this once it is in bootstrap/.",
    }
    return "\n" + yaml.dump({"check": {"ignore": [entry]}})


def _pins(imported: Imported) -> str:
    versions = {pins.TALOS: imported.talos, pins.KUBERNETES: imported.kubernetes}
    return scaffold.pin_header(
        {name: f"v{version}" for name, version in versions.items()}, imported.schematic
    )


def _cluster_file(imported: Imported) -> str:
    value = {
        "name": imported.name,
        "endpoint": imported.endpoint,
        "configVersion": spell(imported.config_version),
        "mode": imported.mode,
        "installer": imported.installer,
        "vars": imported.vars,
        "nodes": [_node(node) for node in imported.nodes],
        "standIns": list(_stand_ins(imported)),
    }
    return scaffold.cluster_text(value)


def _node(node: ImportedNode) -> dict[str, Any]:
    value = {
        "name": node.name,
        "role": node.role,
        "address": node.address,
        "groups": list(node.groups),
        "installer": node.installer,
        "schematic": node.schematic,
        "vars": dict(node.vars),
    }
    return {key: item for key, item in value.items() if item} | ({} if node.hostname else {"hostname": False})


def _stand_ins(imported: Imported) -> Iterator[dict[str, str]]:
    """A variable's name does not tell its shape, and talosctl refuses a stand-in of the wrong one."""
    for path, value in leaves(imported.secret_vars):
        if isinstance(value, str) and (form := _format_of(value)):
            yield {"file": VARS_FILE, "path": to_pointer(path), "format": form}


def _format_of(text: str) -> str | None:
    with contextlib.suppress(ValueError):
        ipaddress.ip_interface(text)
        return "cidr" if "/" in text else "ip"
    return next((form for form, pattern in _FORMATS.items() if re.fullmatch(pattern, text)), None)
