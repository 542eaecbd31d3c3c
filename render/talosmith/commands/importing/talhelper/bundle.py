"""Finding and reading talhelper's secrets bundle, talsecret.yaml."""

from dataclasses import replace

from talosmith.commands.importing.source import SourceText, no_bundle
from talosmith.commands.importing.talhelper import marks
from talosmith.commands.importing.talhelper.keys import key_patch
from talosmith.commands.importing.talhelper.patch import Patch
from talosmith.commands.importing.talhelper.talconfig import Talconfig
from talosmith.model import yaml
from talosmith.model.paths import lookup, without
from talosmith.talos import encryption

_FILES = ("talsecret.yaml", "talsecret.sops.yaml", "talsecret.yml", "talsecret.sops.yml")


def read_bundle(config: Talconfig) -> tuple[SourceText, list[Patch]]:
    """The bundle, and the patch that keeps its AES-CBC key, which talhelper does and talosctl does not."""
    source = config.source
    paths = [path for name in _FILES if (path := source.folder / name).exists()]
    file = source.given_bundle() or (source.read(paths[-1]) if paths else None)
    if file is None:
        raise no_bundle("there is no talsecret.sops.yaml beside it", config.label)
    if file.text.startswith(("-----BEGIN AGE", "age-encryption.org", "-----BEGIN PGP")):
        raise no_bundle("it is encrypted, but not by sops", file.label)
    marked = config.variables.marked(file.text, file.label)
    bundle = yaml.load(marks.fill(marked, config.variables.values), file.label, yaml.Reader.STRICT)
    config.variables.in_bundle = set(marks.names(marked))
    place = ("secrets", encryption.bundle_key(encryption.AESCBC))
    patches = []
    if key := lookup(bundle, *place):
        hidden = config.variables.hide("aescbcEncryptionSecret", key)
        patches = [key_patch(config, "aescbc", "cluster", {"cluster": {"aescbcEncryptionSecret": hidden}})]
        if len(encryption.bundle_ciphers(bundle)) > 1:  # talosctl takes only one
            bundle = without(bundle, place)
    return replace(file, text=yaml.dump(bundle)), patches
