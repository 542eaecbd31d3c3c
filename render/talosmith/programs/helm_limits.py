"""helm's own limits on a chart's size. helm 4 says only that it is "unable to load" such an archive."""

import contextlib
import re
import tarfile
from pathlib import Path

from talosmith.model.errors import LimitError

_FILE_BYTES = 5 << 20
_CHART_BYTES = 100 << 20


def refuse_too_large(chart: Path, complaint: str) -> None:
    """For after helm has failed, since its older versions have no such limits."""
    named = re.findall(r'chart file "(.*?)" is larger than the maximum', complaint)
    sizes = _sizes(chart) if "unable to load chart archive" in complaint else {}
    fix = "pin another version of the chart; in a chart of your own, split or remove what is large"
    if files := named or [name for name, size in sizes.items() if size > _FILE_BYTES]:
        raise LimitError(
            f"the chart's file {files[0]} is larger than helm's limit of {_FILE_BYTES >> 20} MiB", fix=fix
        )
    if "decompressed chart is larger" in complaint or sum(sizes.values()) >= _CHART_BYTES:
        raise LimitError(
            f"the unpacked chart is larger than helm's limit of {_CHART_BYTES >> 20} MiB", fix=fix
        )


def _sizes(archive: Path) -> dict[str, int]:
    with contextlib.suppress(OSError, EOFError, tarfile.TarError), tarfile.open(archive, "r:gz") as members:
        return {member.name: member.size for member in members}
    return {}
