"""What differs between versions of Talos, of its config shape, and of talosctl."""

from talosmith.model.versions import Minor, Version

# From pkg/machinery/compatibility in the Talos source.
_KUBERNETES_RANGE: dict[Minor, tuple[Minor, Minor]] = {
    (1, 8): ((1, 26), (1, 31)),
    (1, 9): ((1, 27), (1, 32)),
    (1, 10): ((1, 28), (1, 33)),
    (1, 11): ((1, 29), (1, 34)),
    (1, 12): ((1, 30), (1, 35)),
    (1, 13): ((1, 31), (1, 36)),
    (1, 14): ((1, 32), (1, 37)),
}

OLDEST_SHAPE: Minor = (1, 2)
"""The oldest `configVersion` that `gen config` writes."""
NEWEST_UNTYPED_SHAPE: Minor = (1, 13)
"""The last one that keeps Kubernetes's settings and the install in the main document."""


def kubernetes_range(talos: Version) -> tuple[Minor, Minor] | None:
    """The oldest and newest Kubernetes that it supports, if talosmith knows that minor."""
    return _KUBERNETES_RANGE.get(talos.series)


def is_too_old_for(talos: Version, kubernetes: Version) -> bool:
    supported = kubernetes_range(talos)
    return supported is not None and kubernetes.series > supported[1]


def is_too_new_for(talos: Version, kubernetes: Version) -> bool:
    supported = kubernetes_range(talos)
    return supported is not None and kubernetes.series < supported[0]


def knows(version: Version, minor: Minor) -> bool:
    """Whether a Talos or a talosctl can work with that config shape, or with a node of that minor."""
    return version.series >= minor


def newest_shape(*versions: Version) -> Minor:
    """The newest config shape that each of these knows."""
    return min(version.series for version in versions)


def has_platform_installers(talos: Version) -> bool:
    """Whether the platform is built into the installer image."""
    return talos.series >= (1, 10)


def has_raw_volumes(talos: Version) -> bool:
    return talos.series >= (1, 11)


def lists_saved_config(talos: Version) -> bool:
    return talos.series >= (1, 10)


def prunes(talos: Version) -> bool:
    """Whether it applies manifests server-side, keeps an inventory of them, and deletes what leaves."""
    return talos.series >= (1, 13)


def reboots_for_a_config(talos: Version) -> bool:
    """A later one takes any config at once, also a setting that it reads only at boot."""
    return talos.series < (1, 14)


def sorts_the_cni_first(talos: Version) -> bool:
    return talos.series < (1, 14)


def publishes_an_installer(talos: Version) -> bool:
    """Later ones have only the Image Factory's."""
    return talos.series < (1, 14)


def has_secretbox(config_version: Minor) -> bool:
    """Whether Secrets are encrypted with secretbox, and not with AES-CBC."""
    return config_version >= (1, 3)


def has_hostname_document(config_version: Minor) -> bool:
    return config_version >= (1, 12)


def has_network_documents(config_version: Minor) -> bool:
    """For links, addresses and name servers."""
    return config_version >= (1, 12)


def has_typed_documents(config_version: Minor) -> bool:
    """For Kubernetes's settings, the manifests and the install."""
    return config_version >= (1, 14)


def drains_for_an_upgrade(talosctl: Version) -> bool:
    """Whether talosctl does, unless told otherwise. Before that, the node drains itself."""
    return talosctl.series >= (1, 13)


def refuses_two_members(talos: Version) -> bool:
    """Whether a node looks at etcd before it upgrades. A later one has no check at all."""
    return talos.series < (1, 13)
