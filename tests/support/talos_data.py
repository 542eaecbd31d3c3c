"""Sidero Labs' schema of Talos 1.14, and configs from Talos's own tests. They lie outside the project."""

import functools
import json
import os
from pathlib import Path

import jsonschema
import pytest

from talosmith.model import yaml
from talosmith.talos.config import MachineConfig

FOLDER = Path(os.environ.get("TALOSMITH_TEST_TALOS") or Path(__file__).parents[3] / "shared" / "data")
needs_talos_data = pytest.mark.skipif(not FOLDER.exists(), reason="Sidero Labs' files are not ours to ship")


def generated(shape, variant="base", role="controlplane"):
    """What `gen config` writes, with REDACTED for each key."""
    text = (FOLDER / f"talos-{shape}-{variant}-{role}.yaml").read_text()
    return MachineConfig(yaml.load_all(text, "", yaml.Reader.STRICT))


def schema_errors(document):
    """The schema has none of the old fields that a typed document replaces."""
    # It spells this kind otherwise than Talos registers it and `gen config` writes it.
    kind = document.get("kind", "").replace("UnattendedInstallConfig", "UnattendedInstall")
    definitions = _definitions()
    name = next(
        (
            name
            for name, entry in definitions.items()
            if kind in entry.get("properties", {}).get("kind", {}).get("enum", ())
        ),
        "v1alpha1.Config",
    )
    validator = jsonschema.Draft202012Validator({"$defs": definitions, "$ref": f"#/$defs/{name}"})
    return [error.message for error in validator.iter_errors(document | ({"kind": kind} if kind else {}))]


@functools.cache
def _definitions():
    return json.loads((FOLDER / "talos-1.14-config.schema.json").read_text())["$defs"]
