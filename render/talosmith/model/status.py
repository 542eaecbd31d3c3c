"""What `status` saw of a cluster."""

from dataclasses import dataclass
from typing import Literal

from talosmith.model.errors import TalosmithError
from talosmith.model.objects import ObjectId

State = Literal["ready", "not-ready", "missing", "unknown"]


@dataclass(frozen=True)
class Pinned:
    """A version or an image. `pinned` is None where git says nothing, `live` where it is not known."""

    pinned: str | None
    live: str | None = None

    @property
    def differs(self) -> bool:
        return bool(self.pinned and self.live and self.pinned != self.live)


@dataclass(frozen=True)
class NodeStatus:
    name: str
    role: str
    address: str | None
    state: State
    talos: Pinned
    kubelet: Pinned
    os: str | None = None
    cordoned: bool = False


@dataclass(frozen=True)
class WorkloadStatus:
    id: ObjectId
    state: State
    ready: int | None = None
    desired: int | None = None
    images: tuple[Pinned, ...] = ()


@dataclass(frozen=True)
class ComponentStatus:
    name: str
    version: str | None
    workloads: tuple[WorkloadStatus, ...] | None
    """None if it could not be rendered."""


@dataclass(frozen=True)
class Status:
    cluster: str
    server: str
    nodes: tuple[NodeStatus, ...]
    components: tuple[ComponentStatus, ...]
    gaps: tuple[TalosmithError, ...]
    """Why something is unknown."""

    @property
    def exit_code(self) -> int:
        workloads = [each for component in self.components for each in component.workloads or ()]
        states = {each.state for each in self.nodes} | {each.state for each in workloads}
        if self.gaps or "unknown" in states:
            return 2
        pins = [pin for each in self.nodes for pin in (each.talos, each.kubelet)]
        pins += [image for each in workloads for image in each.images]
        return 1 if states - {"ready"} or any(pin.differs for pin in pins) else 0
