"""Roll-outs that are refused whatever the flags."""

import base64
import contextlib
from collections.abc import Collection, Sequence

from talosmith.commands.apply.config import Config
from talosmith.commands.apply.images import images_in
from talosmith.commands.apply.survey import NodeState
from talosmith.model import versions
from talosmith.model.errors import ClusterError, InputError, ProgramError, TalosmithError
from talosmith.model.paths import FieldPath, lookup
from talosmith.model.pins import KUBERNETES
from talosmith.model.versions import Version, spell
from talosmith.programs import process
from talosmith.repo.layout import BUNDLE_FILE
from talosmith.repo.repository import Repository

# Each CA's place in the main document, and from Talos 1.14.
_AUTHORITIES: dict[str, list[FieldPath]] = {
    "Talos": [("machine", "ca", "crt")],
    "Kubernetes": [("cluster", "ca", "crt"), ("KubeAPIServerCAConfig", "issuingCA", "cert")],
    "etcd": [("cluster", "etcd", "ca", "crt")],
}


def same_cluster(node: str, running: Config, wanted: Config) -> None:
    for name, paths in _AUTHORITIES.items():
        theirs, ours = (
            {_pem(lookup(each.tree, *path)) for path in paths} - {""} for each in (running, wanted)
        )
        if theirs and ours and theirs != ours:
            raise ClusterError(
                f"the {name} CA of {node} is not this repository's, so it belongs to another cluster",
                file=BUNDLE_FILE,
                fix="check the node's address; after `talosctl rotate-ca`, update the secrets bundle",
            )


def images_follow_the_pin(repository: Repository, node: str, wanted: Config) -> None:
    for name, image in images_in(wanted).items():
        if image.version != repository.kubernetes:
            raise _about_the_pin(
                repository,
                f"a patch gives the {name} image of {node} another version than this pin, "
                "and upgrade-k8s would overwrite it",
                "remove the image from the patch, or give it the pin's version",
            )


def one_step_up(
    repository: Repository, control_plane: Collection[Version], others: Collection[Version]
) -> None:
    """`others` are the versions of the kubelets and kube-proxy, which may lag further."""
    pin, everything = repository.kubernetes, [*control_plane, *others]
    if everything and pin < max(everything):
        raise _about_the_pin(
            repository,
            f"Kubernetes is pinned at v{pin}, below the live v{max(everything)}, and cannot be downgraded",
            f"pin v{max(everything)} or later",
        )
    if control_plane and pin.series > (highest := (min(control_plane).major, min(control_plane).minor + 1)):
        raise _about_the_pin(
            repository,
            f"Kubernetes is pinned at v{pin}, more than one minor above the live v{min(control_plane)}",
            f"pin a {spell(highest)} release and apply that first",
        )


def talos_supports_the_pin(
    repository: Repository, states: Sequence[NodeState], upgrade: dict[str, str]
) -> None:
    """`upgrade` has each node's command for that."""
    for state in states:
        supported = state.talos and versions.kubernetes_range(state.talos.series)
        if supported and repository.kubernetes.series > supported[1]:
            raise _about_the_pin(
                repository,
                f"{state.node.name} runs Talos v{state.talos}, "
                f"which does not support Kubernetes v{repository.kubernetes}",
                f"upgrade Talos first: {upgrade.get(state.node.name, 'raise its pin')}",
            )


def talosctl_can_sync(states: Sequence[NodeState]) -> None:
    newest = max((each.talos.series for each in states if each.talos), default=(0, 0))
    found = process.version_of("talosctl")
    if found and found.series < newest:
        raise ProgramError(
            f"talosctl is v{found}, and its upgrade-k8s cannot sync nodes that run Talos {spell(newest)}",
            fix=f"put talosctl {spell(newest)} first on PATH",
        )


def _about_the_pin(repository: Repository, message: str, fix: str) -> TalosmithError:
    pin = repository.pins[KUBERNETES]
    return InputError(message, file=pin.file, line=pin.line, fix=fix)


def _pem(value: object) -> str:
    text = str(value or "")
    if "-----" not in text:
        with contextlib.suppress(ValueError):
            text = base64.b64decode(text).decode()
    return "".join(text.split())
