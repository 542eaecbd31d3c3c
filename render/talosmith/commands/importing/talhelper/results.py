"""Importing the results of Go templates and JSON patches, which talosmith cannot apply."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from talosmith.commands.importing.imported import Imported, secret_keys_of
from talosmith.commands.importing.talhelper import go, marks
from talosmith.commands.importing.talhelper.generator import Generator
from talosmith.commands.importing.talhelper.patch import Patch
from talosmith.commands.importing.talhelper.talconfig import Entry, Talconfig
from talosmith.model import yaml
from talosmith.model.errors import InputError, RejectedError
from talosmith.model.paths import FieldPath, last_key, leaves, lookup, same, with_value
from talosmith.programs import talosctl
from talosmith.talos.config import MachineConfig
from talosmith.talos.derive import derive

# A template sees Talos's Go structs, whose fields have other names than the YAML has.
_GO_FIELDS = {
    "MachineConfig.MachineType": "machine.type",
    "MachineConfig.MachineCertSANs": "machine.certSANs",
    "MachineConfig.MachineInstall.InstallDisk": "machine.install.disk",
    "MachineConfig.MachineInstall.InstallImage": "machine.install.image",
    "MachineConfig.MachineInstall.InstallExtraKernelArgs": "machine.install.extraKernelArgs",
    "MachineConfig.MachineKubelet.KubeletImage": "machine.kubelet.image",
    "MachineConfig.MachineNetwork.NetworkHostname": "machine.network.hostname",
    "MachineConfig.MachineNetwork.NameServers": "machine.network.nameservers",
    "MachineConfig.MachineNodeAnnotations": "machine.nodeAnnotations",
    "MachineConfig.MachineNodeLabels": "machine.nodeLabels",
    "MachineConfig.MachineNodeTaints": "machine.nodeTaints",
    "ClusterConfig.ClusterName": "cluster.clusterName",
    "ClusterConfig.ControlPlane.Endpoint": "cluster.controlPlane.endpoint",
    "ClusterConfig.ClusterNetwork.DNSDomain": "cluster.network.dnsDomain",
    "ClusterConfig.ClusterNetwork.PodSubnet": "cluster.network.podSubnets",
    "ClusterConfig.ClusterNetwork.ServiceSubnet": "cluster.network.serviceSubnets",
}

_WHOLE_STRUCT = re.compile(
    "(?<![\\w)])[.$](?![\\w.])|\\.(\\w+Config|Machine(Install|Kubelet|Network)|ControlPlane|ClusterNetwork)(?![\\w.])"
)


class Results:
    def __init__(self, config: Talconfig, imported: Imported, generator: Generator) -> None:
        self._config, self._imported, self._generator = config, imported, generator

    def of_template(self, entry: Entry, text: str, file: str, before: Sequence[Patch]) -> str:
        """With a mark wherever it only passes on a variable or the installer image."""
        variables, values = self._config.variables, self._config.values_of(entry)
        main = self._generator.config(entry, before).main
        struct = _go_struct(main)
        marked_struct = self._with_marks(entry, struct, before)
        # It can compute only with the fields that it names, unless it takes a whole struct.
        named = [lookup(marked_struct, *f.split(".")) for f in _GO_FIELDS if f.rpartition(".")[2] in text]
        read = [text, marked_struct if _WHOLE_STRUCT.search(text) else named]

        def variable(name: str) -> str:
            read.append(variables.marked(f'"${{{name}:-}}"', file)[1:-1])
            return str(read[-1])

        output = go.render(
            marks.fill(text, values), struct, file, lambda name: marks.fill(variable(name), values)
        )
        try:
            marked = go.render(text, marked_struct, file, variable)
            passes_on = marks.fill(marked, values) == output
        except (InputError, KeyError):  # it took a mark apart
            passes_on = False
        if not passes_on and variables.has_secret(read):
            raise InputError(
                "a Go template uses values that may be secret, so its result cannot be in plain text",
                file=file,
                fix="put the result in talenv.sops.yaml, and use that variable in place of the template",
            )
        if not passes_on or not marks.names(marked) or text.count("{{") > 1:
            self._imported.note(
                "warning",
                "a Go template is replaced by what it gives for each node, and no longer follows the config",
                file=file,
                fix="if it should, write it in Jinja, in a .yaml.j2 file",
            )
        return marked if passes_on else output

    def of_json_patch(self, entry: Entry, patch: Patch, before: Sequence[Patch]) -> Patch:
        """Talos refuses one on a config of several documents, so it is tried on the main one."""
        main = self._generator.config(entry, before).main
        (operations, *_) = self._generator.real(entry, patch)
        # The second patch changes nothing, but has talosctl spell the result as it spelled `main`.
        texts = (yaml.dump(operations), yaml.dump({"machine": {"type": entry.role}}))
        try:
            wanted = MachineConfig(
                yaml.load_all(talosctl.patch_config(yaml.dump(main), *texts), "", yaml.Reader.STRICT)
            )
        except RejectedError as error:
            raise InputError(
                f"talosctl refuses a JSON patch for nodes[{entry.index}]: "
                + self._generator.shown(error, [*before, patch]),
                file=patch.origin.label,
                fix="correct it, or write it as a strategic merge patch",
            ) from None
        documents = [
            self._with_marks(entry, each, [*before, patch]) for each in derive([main], [wanted.main])
        ]
        comments = "".join(line for line in patch.text.splitlines(keepends=True) if line.startswith("#"))
        result = replace(
            patch, text=marks.without_marks(comments) + yaml.dump_all(documents), as_written=False
        )
        got = self._generator.config(entry, [*before, result]).main
        if not same(_set_fields(got), _set_fields(wanted.main)):
            self._imported.note(
                "error",
                "a JSON patch has no exact counterpart among strategic merge patches",
                file=patch.origin.label,
                fix="--compare shows what differs; correct that in the new patch",
            )
        return result

    def _with_marks(self, entry: Entry, document: Any, patches: Sequence[Patch]) -> Any:
        """Part of a real config, with a mark for each value that came from a variable or a secret."""
        config, known, secret = self._config, {}, set()
        sources = [config.get("clusterName"), config.get("endpoint"), entry.own["hostname"]]
        for patch in patches:
            keys = secret_keys_of(patch.origin)
            sources += patch.documents
            found = (leaves(each) for each in self._generator.real(entry, patch))
            secret |= {str(value) for each in found for path, value in each if keys.intersection(path)}
        for _, value in leaves(sources):
            if marks.names(value):
                known[str(config.real(value, entry))] = value
        known.setdefault(entry.values[marks.INSTALLER], marks.mark(marks.INSTALLER))
        from_bundle = {str(value) for _, value in leaves(yaml.load(self._imported.bundle.text, ""))}
        for path, value in list(leaves(document)):
            if isinstance(value, bool) or value in ("", [], {}) or "$patch" in path:
                continue
            if str(value) in known and not isinstance(value, str):
                name = marks.whole(known[str(value)])
                new = marks.mark(name, typed=True) if name else config.variables.hide(last_key(path), value)
            elif str(value) in secret or str(value) in from_bundle:
                new = config.variables.hide(last_key(path), value)
            else:
                new = known.get(value, value)
            document = with_value(document, path, new)
        return document


def _go_struct(main: Any) -> dict[str, Any]:
    struct: dict[str, Any] = {}
    for field, path in _GO_FIELDS.items():
        struct = with_value(struct, field.split("."), lookup(main, *path.split("."), default=""))
    return struct


def _set_fields(main: Any) -> dict[FieldPath, Any]:
    return {path: value for path, value in leaves(main) if value not in ({}, [])}
