"""Translating the settings of talconfig.yaml into Talos patches."""

import json
import re
from collections.abc import Iterator
from typing import Any

from talosmith.commands.importing.imported import NO_DEFAULT_DISK, Imported
from talosmith.commands.importing.talhelper import marks
from talosmith.commands.importing.talhelper.generator import Generator
from talosmith.commands.importing.talhelper.interfaces import Interfaces
from talosmith.commands.importing.talhelper.patch import Patch, Scope
from talosmith.commands.importing.talhelper.talconfig import Entry, Talconfig
from talosmith.model import yaml
from talosmith.model.cluster import CONTROL_PLANE
from talosmith.model.paths import items_at, lookup, with_value
from talosmith.model.scalars import as_key
from talosmith.talos import versions
from talosmith.talos.derive import DELETE
from talosmith.talos.patches import typed_document

_OF_THE_CLUSTER = {
    "additionalMachineCertSans": "machine.certSANs",
    "domain": "cluster.network.dnsDomain",
    "clusterPodNets": "cluster.network.podSubnets",
    "clusterSvcNets": "cluster.network.serviceSubnets",
    "cniConfig": "cluster.network.cni",
}
_OF_A_NODE = {
    "installDisk": "machine.install.disk",
    "installDiskSelector": "machine.install.diskSelector",
    "machineDisks": "machine.disks",
    "kernelModules": "machine.kernel.modules",
}
_OF_THE_OLD_NETWORK = {
    "nameservers": "machine.network.nameservers",
    "disableSearchDomain": "machine.network.disableSearchDomain",
    "networkInterfaces": "machine.network.interfaces",
}
_DOCUMENTS = {
    "extensionServices": ("ExtensionServiceConfig", ("name", "configFiles", "environment")),
    "volumes": ("VolumeConfig", ("name", "provisioning", "encryption")),
    "userVolumes": ("UserVolumeConfig", ("name", "volumeType", "provisioning", "filesystem", "encryption")),
}
_RULE = ("name", "portSelector", "ingress")
MAPS = ("nodeLabels", "nodeAnnotations", "nodeTaints")


def setting(path: str, value: Any) -> dict[str, Any]:
    document: dict[str, Any] = with_value({}, path.split("."), value)
    return document


def key_patch(config: Talconfig, key: str, scope: Scope, document: Any) -> Patch:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "-", key).lower()
    return Patch(name, yaml.dump(document), config.source.read(config.source.file), scope, is_key=True)


class Keys:
    def __init__(self, config: Talconfig, imported: Imported, generator: Generator) -> None:
        self._config, self._imported, self._generator = config, imported, generator

    def of_cluster(self, entry: Entry) -> Iterator[Patch]:
        config = self._config
        if not all(other.has("installDisk") for other in config.entries):
            yield key_patch(config, "installDisk", "cluster", NO_DEFAULT_DISK)
        for key, path in _OF_THE_CLUSTER.items():
            if config.get(key):
                yield key_patch(config, key, "cluster", setting(path, config.get(key)))
        if entry.role != CONTROL_PLANE:
            return
        if names := config.get("additionalApiServerCertSans"):
            yield key_patch(config, "certSans", "role", setting("cluster.apiServer.certSANs", names))
        if any(
            config.is_true(config.get(f"allowSchedulingOn{whom}")) for whom in ("Masters", "ControlPlanes")
        ):
            yield key_patch(
                config, "scheduling", "role", setting("cluster.allowSchedulingOnControlPlanes", True)
            )

    def of_node(self, entry: Entry) -> Iterator[Patch]:
        """Without the labels and annotations that are Go templates."""
        for key, document in self._of_node(entry):
            yield key_patch(self._config, key, "node" if entry.has(key) else "role", document)

    def inline_manifests(self) -> Iterator[Patch]:
        manifests = [self._with_content(item, "contents") for item in self._config.get("inlineManifests", [])]
        if manifests:
            text = yaml.dump(setting("cluster.inlineManifests", manifests))
            yield Patch(
                "inline-manifests", text, self._config.source.read(self._config.source.file), "cluster"
            )

    def _of_node(self, entry: Entry) -> Iterator[tuple[str, Any]]:
        is_typed = versions.has_network_documents(self._imported.config_version)
        for key, path in (_OF_A_NODE if is_typed else _OF_A_NODE | _OF_THE_OLD_NETWORK).items():
            if entry.get(key):
                yield key, setting(path, entry.get(key))
        of_role, own = self._config.added_up(entry, "certSANs")
        if own or of_role:
            yield "certSANs", setting("machine.certSANs", own + of_role)
        if files := [self._with_content(file, "content") for file in entry.get("machineFiles", [])]:
            yield "machineFiles", setting("machine.files", files)
        yield from self._kernel_arguments(entry)
        yield from self._maps(entry)
        if is_typed:
            yield from self._network(entry)
        yield from self._documents(entry)

    def _kernel_arguments(self, entry: Entry) -> Iterator[tuple[str, Any]]:
        arguments = items_at(entry.get("schematic"), "customization", "extraKernelArgs")
        boots_uki = self._config.is_true(lookup(entry.get("machineSpec"), "useUKI")) or lookup(
            self._generator.defaults.main, "machine", "install", "grubUseUKICmdline"
        )
        if arguments and not boots_uki:
            yield "schematic", setting("machine.install.extraKernelArgs", arguments)

    def _maps(self, entry: Entry) -> Iterator[tuple[str, Any]]:
        for key in MAPS:
            for name, value in entry.get(key, {}).items():
                text = "" if value is None else as_key(value)
                if key == "nodeTaints" or "{{" not in text:
                    yield key, {"machine": {key: {name: text}}}
        if entry.role == CONTROL_PLANE and (labels := entry.get("nodeLabels")) is not None:
            # talhelper's labels replace Talos's own, where a patch would add to them.
            for name in lookup(self._generator.defaults.main, "machine", "nodeLabels", default={}):
                if name not in labels:
                    yield "nodeLabels", {"machine": {"nodeLabels": {name: DELETE}}}

    def _network(self, entry: Entry) -> Iterator[tuple[str, Any]]:
        servers = [{"address": address} for address in entry.get("nameservers", [])]
        no_search = self._config.is_true(entry.get("disableSearchDomain"))
        if servers or no_search:
            fields = {"nameservers": servers} if servers else {}
            resolver = typed_document("ResolverConfig", **fields, searchDomains={"disableDefault": no_search})
            yield "nameservers", resolver
        for document in Interfaces(self._config, entry).documents():
            yield "networkInterfaces", document

    def _documents(self, entry: Entry) -> Iterator[tuple[str, Any]]:
        if (firewall := entry.get("ingressFirewall")) is not None:
            self._config.ignore(firewall, ("defaultAction", "rules"), ("ingressFirewall",))
            action = firewall.get("defaultAction") or "accept"
            yield "ingressFirewall", typed_document("NetworkDefaultActionConfig", ingress=action)
            for rule in items_at(firewall, "rules"):
                yield "ingressFirewall", self._document("ingressFirewall", rule, "NetworkRuleConfig", _RULE)
        for key, (kind, fields) in _DOCUMENTS.items():
            for item in entry.get(key, []):
                yield key, self._document(key, item, kind, fields)

    def _document(self, key: str, item: Any, kind: str, fields: tuple[str, ...]) -> dict[str, Any]:
        if not lookup(item, "name"):
            raise self._config.error(f"an item of {key} has no name", "give it one")
        self._config.ignore(item, fields, (key,))
        return typed_document(kind, **{name: item[name] for name in fields if item.get(name)})

    def _with_content(self, item: dict[str, Any], key: str) -> dict[str, Any]:
        """With the text of the file that an `@` names."""
        plain = {name: value for name, value in item.items() if name != "skipEnvsubst"}
        if not str(item.get(key)).startswith("@"):
            return plain
        variables, path = self._config.variables, self._config.path_of(item[key])
        file = self._config.source.read(path)
        text = file.text
        if file.sops and path.suffix not in (".yaml", ".yml"):
            value = yaml.load(text, file.label)
            text = json.dumps(value, indent="\t") if path.suffix == ".json" else str(lookup(value, "data"))
        elif not file.sops and not path.read_bytes().endswith(b"\n"):
            text = text.removesuffix("\n")
        if not self._config.is_true(item.get("skipEnvsubst")):
            text = variables.marked(text.removesuffix("\n") + "\n", file.label)
            if key == "content" and re.search(r"\n.|#", text, re.DOTALL):
                self._imported.note(
                    "warning",
                    "talhelper rewrote it as YAML without comments, and the import keeps it as it is written",
                    file=file.label,
                    fix="if --compare finds that only its layout differs, that is the cause",
                )
        return plain | {
            key: variables.hide(path.name, marks.fill(text, variables.values)) if file.sops else text
        }
