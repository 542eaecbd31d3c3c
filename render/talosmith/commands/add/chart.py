"""The chart that is to be added, and finding its version."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from talosmith.commands.add.draft import Draft
from talosmith.model.charts import ChartRef
from talosmith.model.errors import DownloadError, TalosmithError
from talosmith.programs import helm
from talosmith.programs.sources import Sources


@dataclass(frozen=True)
class NewChart:
    name: str
    """The release's."""
    ref: ChartRef
    namespace: str
    values: str = field(default="", repr=False)
    labels: Mapping[str, str] = field(default_factory=dict)
    """For the namespace."""


def find_chart(draft: Draft, sources: Sources, repository: str, name: str, version: str | None) -> ChartRef:
    """Without a `version`, the newest stable one."""
    address = repository.rstrip("/").removesuffix("/index.yaml")
    ChartRef(address, name, version or "0.0.0")  # refuses what could act as an option or a path
    # A chart's page usually gives its OCI address with the name at the end.
    whole = address.startswith("oci://") and address.endswith(f"/{name}") and address.count("/") > 2
    places = [address.removesuffix(f"/{name}"), address] if whole else [address]
    if sources.offline and not version:
        raise TalosmithError("--offline cannot find the newest version", fix="give --version")
    errors = []
    for place in places:
        try:
            ref = ChartRef(place, name, version or helm.newest_version(place, name))
            sources.chart(ref)
            return ref
        except DownloadError as error:
            errors.append(error)
    if not sources.offline:
        errors[
            0
        ].fix = f"{errors[0].fix}; with --version and --offline, the pin is written without being checked"
        raise errors[0]
    draft.note("warning", f"the pin is unchecked: {errors[0].message}")
    return ChartRef(places[0], name, str(version))
