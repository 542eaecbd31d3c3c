"""The reference cluster's templates, at the Talos version that a user asks for."""

import re

from talosmith.model import pins
from talosmith.model.errors import TalosmithError
from talosmith.model.versions import Version, spell
from talosmith.repo.layout import BOOTSTRAP, CLUSTER_FILES
from talosmith.talos import versions
from talosmith.writing.scaffold import SCAFFOLD, read_templates

_TALOS = f"{BOOTSTRAP}/talos.yaml"


def reference_at(talos: Version) -> dict[str, str]:
    """With that pin, and in that Talos's own config shape."""
    if not versions.has_raw_volumes(talos):
        raise TalosmithError(
            f"the reference cluster needs a RawVolumeConfig, which Talos v{talos} lacks",
            fix="give --talos v1.11.0 or later",
        )
    templates = read_templates(SCAFFOLD)
    pin = next(pin for pin in pins.parse_pins(templates[_TALOS], _TALOS) if pin.name == pins.TALOS)
    text = templates[_TALOS].replace(f"# version: {pin.version}\n", f"# version: v{talos}\n", 1)
    if versions.has_typed_documents(talos.series):
        templates |= read_templates(SCAFFOLD.with_name("scaffold-typed"))
        # The typed talos.yaml takes the place of the main document, between the pins and the volumes.
        text = re.sub(
            r"^machine:\n.*?(?=^---)", lambda _: templates[_TALOS], text, count=1, flags=re.M | re.S
        )
    cluster = re.sub(r"(?<=\nconfigVersion: ).*", spell(talos.series), templates[CLUSTER_FILES[0]])
    return templates | {_TALOS: text, CLUSTER_FILES[0]: cluster}
