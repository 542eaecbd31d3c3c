"""The Linux capabilities that no container gets on Talos."""

from typing import Any

from talosmith.model.paths import items_at, lookup

# DefaultDroppedCapabilities in Talos's pkg/machinery/constants: containerd itself runs without them.
_WITHHELD = ("SYS_BOOT", "SYS_MODULE")


def withheld_capabilities(container: Any) -> list[str]:
    """Those that it asks for by name, and so cannot start.

    `privileged` and `ALL` mean whatever containerd has. It puts `CAP_` before each name, so a name that
    has the prefix already is unknown, and is ignored. See WithCapabilities in its internal/cri/opts.
    """
    if lookup(container, "securityContext", "privileged") is True:
        return []
    added, dropped = (
        {str(name).upper() for name in items_at(container, "securityContext", "capabilities", key)}
        for key in ("add", "drop")
    )
    return [name for name in _WITHHELD if name in added - dropped]
