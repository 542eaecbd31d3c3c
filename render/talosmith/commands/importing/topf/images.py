"""Each node's installer and schematic. The most common ones become the cluster's."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from talosmith.commands.importing.go_template import GoTemplate
from talosmith.commands.importing.imported import Imported, ImportedFile
from talosmith.commands.importing.source import Source
from talosmith.commands.importing.topf import templates
from talosmith.commands.importing.topf.config import TopfConfig, TopfNode
from talosmith.commands.importing.topf.variables import Variables
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.schematic import EMPTY_SCHEMATIC, schematic_id
from talosmith.talos import versions
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.images import Image, installer_image
from talosmith.talos.patches import documents_setting


def schematic_file(source: Source, node: TopfNode) -> Path | None:
    return source.folder / node.schematic[1:] if node.schematic.startswith("@") else None


class Images:
    """Making one adds the schematics' files to the import, and their IDs to `variables`."""

    def __init__(
        self,
        source: Source,
        config: TopfConfig,
        imported: Imported,
        variables: Variables,
        go: Mapping[Path, GoTemplate],
    ) -> None:
        self._config, self._imported, self._ids = config, imported, variables.schematics
        self.schematics: dict[TopfNode, str] = {}
        self.installers: dict[TopfNode, str] = {}
        """Both hold only the nodes that differ from the cluster."""
        self._sort_schematics(self._read_schematics(source, variables, go))
        self._sort_installers()

    def keep_own_versions(self, patches: Mapping[TopfNode, Sequence[MachineConfig]]) -> None:
        """A cluster has one Talos pin, so a node's own version needs a patch, unless one names its image."""
        imported = self._imported
        path = Setting.INSTALLER.paths[0 if versions.has_typed_documents(imported.config_version) else -1]
        for node, own in patches.items():
            version = node.value.get("talosVersion", str(imported.talos)).removeprefix("v")
            if version != str(imported.talos) and not any(patch.installer for patch in own):
                image = f"{node.installer}/{self._ids[node]}:v{version}"
                name = f"talos-node-{node.name}.yaml"
                imported.files.append(
                    ImportedFile(name, yaml.dump_all(documents_setting({path: image})), self._config.label)
                )
                imported.note(
                    "warning",
                    f"{node.host} has its own talosVersion, so bootstrap/{name} names its installer image",
                    file=self._config.label,
                    line=self._config.line_of(("nodes", node.index, "talosVersion")),
                    fix="delete that file when the node is to follow the Talos pin",
                )

    def _read_schematics(
        self, source: Source, variables: Variables, go: Mapping[Path, GoTemplate]
    ) -> dict[str, ImportedFile]:
        """By ID, each named after its source or its first node."""
        users: dict[Path | None, list[TopfNode]] = {}
        for node in self._config.nodes:
            users.setdefault(schematic_file(source, node), []).append(node)
        ids = {node: node.schematic for node in users.pop(None, [])}
        files: dict[str, ImportedFile] = {}
        for path, nodes in users.items():
            assert path
            file = source.read(path)
            if file.sops is not None or (path in go and templates.may_use_secrets(go[path], variables)):
                raise InputError(
                    "this schematic may hold a secret, and talosmith keeps schematics in plain text",
                    file=file.label,
                    fix="if its ID may be in plain text, set schematicId to what `topf schematic-ids` prints",
                )
            texts = (
                templates.render(go[path], nodes, variables)
                if path in go
                else dict.fromkeys(nodes, file.text)
            )
            if path in go:
                message = "a schematic cannot be a template, so each different output became a file"
                self._imported.note("note", message, file=file.label)
            for node, text in texts.items():
                ids[node] = schematic_id(text, file.label)
                stem = re.sub(r"[^a-z0-9]+|schematic", "-", path.name.partition(".")[0].lower()).strip("-")
                name = f"talos-schematic-{stem}.yaml"
                if path in go or not stem or name in (other.name for other in files.values()):
                    name = f"talos-schematic-{node.name}.yaml"
                files.setdefault(ids[node], ImportedFile(name, text, file.label))
        self._ids.update({node: ids[node] for node in self._config.nodes})
        return files

    def _sort_schematics(self, files: dict[str, ImportedFile]) -> None:
        usual = Counter(self._ids.values()).most_common(1)[0][0]
        if usual in files:
            files[usual] = ImportedFile("talos-schematic.yaml", files[usual].text, files[usual].origin)
        elif usual != EMPTY_SCHEMATIC:
            self._imported.schematic = usual
        self._imported.files += files.values()
        for node, id in self._ids.items():
            if id != usual:
                self.schematics[node] = files[id].name if id in files else id

    def _sort_installers(self) -> None:
        imported, nodes = self._imported, self._config.nodes
        usual = Counter(node.installer for node in nodes).most_common(1)[0][0]
        self.installers = {node: node.installer for node in nodes if node.installer != usual}
        # Without a schematic, talosmith's own choice may be no factory's image.
        ids = {None if id == EMPTY_SCHEMATIC else id for id in self._ids.values()}
        if any(Image(installer_image(imported.talos, None, id)).factory != usual for id in ids):
            imported.installer = usual
