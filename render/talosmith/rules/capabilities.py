"""`talos-capability`: a container that cannot start on Talos."""

from collections.abc import Iterator

from talosmith.model.findings import Finding
from talosmith.model.paths import lookup
from talosmith.model.workloads import containers, pod_path
from talosmith.rules.context import Context
from talosmith.talos.capabilities import withheld_capabilities


def talos_capabilities(context: Context) -> Iterator[Finding]:
    for applied in context.applied:
        body = applied.object.body
        asking = {str(c.get("name")): names for c in containers(body) if (names := withheld_capabilities(c))}
        pod = lookup(body, *(pod_path(body) or ()), "spec")
        # In a user namespace of its own, a container may have any capability.
        if not asking or lookup(pod, "hostUsers") is False:
            continue
        names = sorted({name for names in asking.values() for name in names})
        yield context.finding(
            "talos-capability",
            # Another runtime, such as Kata or gVisor, may bring a kernel of its own.
            "warning" if lookup(pod, "runtimeClassName") else "error",
            applied,
            f"Talos grants no container {' or '.join(names)}, so {' and '.join(asking)} will not start",
            "take it out of `capabilities`, which for a chart means listing the others in its values; "
            "load kernel modules in talos.yaml: `machine.kernel.modules`, or a KernelModuleConfig",
            word=names[0],
        )
