"""A node's config with the patches in talhelper's order, from the real talosctl."""

import functools
from collections.abc import Sequence
from typing import Any

from talosmith.commands.importing.imported import Imported
from talosmith.commands.importing.talhelper import marks
from talosmith.commands.importing.talhelper.patch import Patch
from talosmith.commands.importing.talhelper.talconfig import Entry, Talconfig
from talosmith.model import yaml
from talosmith.model.cluster import CONTROL_PLANE
from talosmith.model.errors import InputError, RejectedError
from talosmith.programs import talosctl
from talosmith.talos.config import MachineConfig
from talosmith.talos.patches import hostname_patch


class Generator:
    def __init__(self, config: Talconfig, imported: Imported) -> None:
        self._config, self._imported = config, imported
        self._generate = functools.cache(self._run)

    @functools.cached_property
    def defaults(self) -> MachineConfig:
        """Of a control plane, before any key or patch."""
        entry = next(entry for entry in self._config.entries if entry.role == CONTROL_PLANE)
        return self.config(entry, [])

    def config(self, entry: Entry, patches: Sequence[Patch]) -> MachineConfig:
        documents = [document for patch in patches for document in self.real(entry, patch)]
        if not self._config.is_true(entry.own.get("ignoreHostname")):
            name = str(self._config.real(entry.own["hostname"]))
            documents.insert(0, hostname_patch(name, documents, self._imported.config_version))
        try:
            texts = tuple(yaml.dump(document) for document in documents if document)
            return self._generate(entry.role, entry.values[marks.INSTALLER], texts)
        except RejectedError as error:
            cause = self.shown(error, patches) if patches else "check the secrets bundle and the endpoint"
            raise InputError(
                f"talosctl refuses the config of nodes[{entry.index}]: {cause}",
                file=self._config.label,
                fix="see whether `talhelper genconfig` works",
            ) from None

    def real(self, entry: Entry, patch: Patch) -> list[Any]:
        """Its documents, with each variable's value."""
        values = self._config.values_of(entry)
        if patch.as_written:
            return yaml.load_all(marks.fill(patch.text, values), patch.origin.label, yaml.Reader.STRICT)
        return [marks.real(document, values) for document in patch.documents]

    def shown(self, error: RejectedError, patches: Sequence[Patch]) -> str:
        if any(patch.origin.sops or self._config.variables.has_secret(patch.text) for patch in patches):
            return "its message is withheld, since it may quote a secret"
        return error.message

    def _run(self, role: str, installer: str, patches: tuple[str, ...]) -> MachineConfig:
        text = talosctl.generate_config(
            name=str(self._config.real(self._config.required("clusterName"))),
            endpoint=str(self._config.real(self._config.required("endpoint"))),
            role=role,
            bundle=self._imported.bundle.text,
            talos=self._imported.config_version,
            config_version=self._imported.config_version,
            kubernetes=self._imported.kubernetes,
            installer=installer,
            patches=patches,
        )
        return MachineConfig(yaml.load_all(text, "talosctl's config", yaml.Reader.STRICT), text)
