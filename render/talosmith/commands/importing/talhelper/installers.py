"""Each node's installer image, as a schematic and an `installer` wherever those can say it."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from talosmith.commands.importing.imported import Imported, ImportedFile
from talosmith.commands.importing.talhelper import go, marks
from talosmith.commands.importing.talhelper.talconfig import Entry, Talconfig
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import lookup
from talosmith.model.schematic import EMPTY_SCHEMATIC, schematic_id
from talosmith.talos.images import Image, installer_image


@dataclass(frozen=True)
class Installer:
    """What a node says in cluster.yaml, beyond the cluster's default."""

    factory: str | None = None
    schematic: str | None = None
    patched: str | None = None
    """The image, with marks, where it takes a patch to set it."""


def installers(config: Talconfig, imported: Imported, names: dict[Entry, str]) -> dict[Entry, Installer]:
    """It also sets the cluster's defaults, and adds the schematics' files. `names` are the nodes'."""
    texts = {EMPTY_SCHEMATIC: "customization: {}\n"}
    images: dict[Entry, Image] = {}
    result: dict[Entry, Installer] = {}
    for entry in config.entries:
        marked = _image(config, entry, texts, imported)
        image = Image(config.real(marked))
        entry.values[marks.INSTALLER] = image.reference
        if image.factory and image.version == imported.talos and not config.variables.has_secret(marked):
            images[entry] = image
        else:
            result[entry] = Installer(patched=marked)
    if not images:
        stock = installer_image(imported.talos, None, None)
        return {e: Installer() if e.values[marks.INSTALLER] == stock else each for e, each in result.items()}
    factory = Counter(image.factory for image in images.values()).most_common(1)[0][0]
    if factory != Image(installer_image(imported.talos, None, EMPTY_SCHEMATIC)).factory:
        imported.installer = factory
    ids = [id for id, _ in Counter(str(image.schematic) for image in images.values()).most_common()]
    spelled = {}
    for id in ids:
        users = [entry for entry, image in images.items() if image.schematic == id]
        suffix = "" if id == ids[0] else f"-{_whose(users, config, names)}"
        spelled[id] = f"talos-schematic{suffix}.yaml" if id in texts else id
        if id in texts:
            imported.files.append(ImportedFile(spelled[id], texts[id], config.label))
    imported.schematic = None if ids[0] in texts else ids[0]
    for entry, image in images.items():
        own = None if image.schematic == ids[0] else spelled[str(image.schematic)]
        result[entry] = Installer(None if image.factory == factory else image.factory, own)
    return result


def _whose(users: list[Entry], config: Talconfig, names: dict[Entry, str]) -> str:
    is_role = users == [entry for entry in config.entries if entry.role == users[0].role]
    return users[0].role if is_role else names[users[0]]


def _image(config: Talconfig, entry: Entry, texts: dict[str, str], imported: Imported) -> str:
    """With marks. `texts` gains the node's schematic, by its ID."""
    schematic, url = entry.get("schematic"), entry.get("talosImageURL")
    text = yaml.dump(config.real(schematic or {"customization": {}}))
    try:
        id = schematic_id(text, config.label)
    except InputError as error:
        error.fix = "correct the `schematic`, or give `talosImageURL` in its place"
        raise
    is_secret = config.variables.has_secret(schematic)
    if not is_secret:
        texts[id] = text
    if url:
        if schematic and id not in config.real(url):
            message = (
                "a `schematic` is left out, since talhelper takes the node's `talosImageURL` in its place"
            )
            imported.note(
                "warning",
                message,
                file=config.label,
                fix="to use it, put it in bootstrap/talos-schematic.yaml, in place of the ID",
            )
        return f"{url}:{marks.mark(marks.TALOS)}"
    if is_secret:  # the factory gives the schematic to anyone who has its ID
        id = config.variables.hide("schematic", id)
    spec = entry.get("machineSpec", {})
    data: dict[str, Any] = {
        "RegistryURL": lookup(config.get("imageFactory"), "registryURL") or "factory.talos.dev",
        "Mode": spec.get("mode") or "metal",
        "Secureboot": config.is_true(spec.get("secureboot")),
        "ID": id,
        "Version": marks.mark(marks.TALOS),
    }
    if template := lookup(config.get("imageFactory"), "installerURLTmpl"):
        return go.render(template, data, config.label)
    secure = "-secureboot" if data["Secureboot"] else ""
    return f"{data['RegistryURL']}/{data['Mode']}-installer{secure}/{id}:{data['Version']}"
