"""`size`: a machine config that is close to the size limit of the Talos API."""

from collections.abc import Iterator, Sequence

from talosmith.model.components import Component
from talosmith.model.findings import Finding, count
from talosmith.model.objects import CRD
from talosmith.report.text import size

# A message may have 32 MiB, and reading a config back carries it twice.
LIMIT = 16 << 20
NEAR = LIMIT // 2


def config_size(length: int, components: Sequence[Component]) -> Iterator[Finding]:
    if length < NEAR or not components:
        return
    crds = {c.file: [len(e.text) for e in c.all_objects if e.id.kind == CRD] for c in components}
    ranked = sorted((file for file in crds if crds[file]), key=lambda file: -sum(crds[file]))
    largest = max(components, key=lambda c: sum(len(each.text) for each in c.all_objects))
    yield Finding(
        rule="size",
        severity="error" if length >= 2 * LIMIT else "warning",
        message=f"a control plane's config is {size(length)}; above {size(LIMIT)} Talos cannot return it "
        f"through its API, and above {size(2 * LIMIT)} it refuses it",
        file=ranked[0] if ranked else largest.file,
        line=1,
        detail="\n".join(
            f"{file}: {count(len(crds[file]), 'CRD')}, {size(sum(crds[file]))}" for file in ranked
        )
        or None,
        fix="turn the CRDs off in the values and list their URL under `externalManifests`, "
        "or move the component to deploy/",
    )
