"""The Kubernetes images in a config. `apply-config` would swap them all at once, with no check."""

import contextlib
import re
from dataclasses import dataclass

from talosmith.commands.apply.config import Config
from talosmith.compare import rollout
from talosmith.model import yaml
from talosmith.model.errors import ProgramError, RejectedError
from talosmith.model.paths import FieldPath, lookup, same, with_value
from talosmith.model.versions import Version
from talosmith.model.workloads import split_image
from talosmith.programs import talosctl

KUBELET = "kubelet"
# By the name in talosctl's flags: the place in the main document, and the kind that has it from Talos 1.14.
_PLACES = {
    "apiserver": (("cluster", "apiServer"), "KubeAPIServerConfig"),
    "controller-manager": (("cluster", "controllerManager"), "KubeControllerManagerConfig"),
    "scheduler": (("cluster", "scheduler"), "KubeSchedulerConfig"),
    "proxy": (("cluster", "proxy"), "KubeProxyConfig"),
    KUBELET: (("machine", "kubelet"), "KubeletConfig"),
}


@dataclass(frozen=True)
class Image:
    reference: str
    path: FieldPath
    """In the config's tree."""

    @property
    def repository(self) -> str:
        return split_image(self.reference)[0]

    @property
    def version(self) -> Version | None:
        return version_of(self.reference)


def version_of(image: str) -> Version | None:
    return Version.parse(re.sub(r"-(fat|slim)$", "", split_image(image)[1]))


def images_in(config: Config) -> dict[str, Image]:
    return {
        name: Image(str(reference), path)
        for name, (older, kind) in _PLACES.items()
        for path in ((*older, "image"), (kind, "image"))
        if (reference := lookup(config.tree, *path))
    }


def held_back(wanted: Config, running: Config | None, live: Version, node: str) -> Config:
    """`wanted`, with each image at the version that the node has, or else at `live`.

    Image by image, since an upgrade that stopped halfway must be moved neither on nor back.
    """
    current = images_in(running) if running else {}
    held = {}
    for name, image in images_in(wanted).items():
        now = current.get(name) or Image(f"{image.repository}:v{live}", image.path)
        if now.version != image.version:
            held[image.path] = now.reference
    if not held:
        return wanted
    expected = wanted.tree
    for path, reference in held.items():
        expected = with_value(expected, path, reference)
    patch = yaml.dump_all(rollout.image_patches(held))
    with contextlib.suppress(RejectedError):  # its message may quote the config
        result = Config(talosctl.patch_config(wanted.text, patch), node)
        if same(result.tree, expected) and result.inline_texts == wanted.inline_texts:
            return result
    raise ProgramError(
        f"talosctl could not set just the Kubernetes images in the config of {node}",
        fix="try the talosctl that `talosmith tools install` gets, and report this",
    )


def repository_flags(wanted: Config) -> list[str]:
    """Without these, `upgrade-k8s` moves images from a mirror back to the public registries."""
    return [f"--{name}-image={image.repository}" for name, image in images_in(wanted).items()]
