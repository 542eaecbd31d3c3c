"""The manifests that users' own patches hold or name, as far as they can be read without the key."""

from dataclasses import dataclass, field

from talosmith.model import machine_config, yaml
from talosmith.model.components import ExternalManifest
from talosmith.model.objects import KubeObject, read_objects
from talosmith.snapshot.external import control_plane_patches
from talosmith.snapshot.patches import Patch
from talosmith.snapshot.renderer import Renderer


@dataclass
class PatchManifests:
    objects: list[KubeObject] = field(default_factory=list)
    external: dict[ExternalManifest, Patch] = field(default_factory=dict)
    encrypted: dict[str, Patch] = field(default_factory=dict)
    """By what to call each, such as `the inline manifest cni`."""


def patch_manifests(renderer: Renderer) -> PatchManifests:
    """`renderer` is keyless."""
    found, inline = PatchManifests(), {}
    for patch in control_plane_patches(renderer):
        value, file = [patch.document.value], patch.file
        stand_ins = [*renderer.secrets.open(file).secrets.values()] if file.is_sops else []
        urls = [*machine_config.external_urls(value), *machine_config.early_urls(value)]
        for number, url in enumerate(urls, 1):
            if url in stand_ins:
                found.encrypted[f"external manifest {number} of {file.path}"] = patch
            else:
                found.external[ExternalManifest("of a patch", url)] = patch
        for name, text in machine_config.inline_texts(value).items():
            if text in stand_ins:
                found.encrypted[f"the inline manifest {name} of {file.path}"] = patch
            else:
                inline[name] = file.path, str(text)
    for path, text in inline.values():
        found.objects += read_objects(yaml.load_documents(text, path), path, generated=True)
    return found
