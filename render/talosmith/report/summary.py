"""What `render` says at the end."""

from collections.abc import Sequence
from pathlib import Path

from talosmith.model.components import Component
from talosmith.model.objects import to_stream
from talosmith.report.text import size, table

_MOST_FILES = 5


def render_summary(components: Sequence[Component], written: Sequence[Path]) -> str:
    rows = [
        (
            each.name,
            each.chart.ref.version if each.chart else "-",
            str(len(each.all_objects)),
            size(len(to_stream(each.all_objects).encode())),
        )
        for each in components
    ]
    lines = [table(("component", "version", "objects", "size"), rows)] if rows else []
    lines += [f"wrote {path} ({size(path.stat().st_size)})" for path in written[:_MOST_FILES]]
    if len(written) > _MOST_FILES:
        lines.append(f"and {len(written) - _MOST_FILES} more")
    return "\n".join(lines)
