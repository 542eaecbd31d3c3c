"""The lock: the SHA-256 of each chart and external manifest, and its file format."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from talosmith.model.charts import ChartRef
from talosmith.model.components import ExternalManifest
from talosmith.model.errors import InputError

Source = ChartRef | ExternalManifest

_FORMAT = "format 1"
_HEADER = f"# The SHA-256 of each chart and external manifest. `talosmith lock` writes this file.\n{_FORMAT}"
_ENTRY = re.compile(r"(chart \S+ \S+ \S+|manifest \S+) (sha256:[0-9a-f]{64})")
_RESTORE = "restore the file from git, then run `talosmith lock`"


@dataclass(frozen=True)
class Lock:
    file: str
    digests: Mapping[str, str]
    """By `entry_name`."""
    lines: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str, file: str) -> "Lock":
        rows = {number: " ".join(row.split()) for number, row in enumerate(text.split("\n"), 1)}
        rows = {number: row for number, row in rows.items() if row and not row.startswith("#")}
        for number, row in rows.items():
            if row.startswith(("<<<<<<<", "=======", ">>>>>>>", "|||||||")):
                fix = "delete the markers, keep the entries of both sides, and run `talosmith lock`"
                raise InputError("it holds a merge conflict", file=file, line=number, fix=fix)
        first = min(rows, default=1)
        if (version := rows.pop(first, "")) != _FORMAT:
            if re.fullmatch(r"format \d+", version):
                message = f"it has {version}, and this talosmith reads {_FORMAT}"
                raise InputError(message, file=file, line=first, fix="upgrade talosmith")
            raise InputError(f"it does not begin with `{_FORMAT}`", file=file, line=first, fix=_RESTORE)
        digests: dict[str, str] = {}
        lines: dict[str, int] = {}
        for number, row in rows.items():
            if not (entry := _ENTRY.fullmatch(row)):
                raise InputError("this line is damaged", file=file, line=number, fix=_RESTORE)
            name, digest = entry.groups()
            lines.setdefault(name, number)
            if digests.setdefault(name, digest) != digest:
                message = f"line {lines[name]} has another digest for the same source"
                raise InputError(message, file=file, line=number, fix="keep the one that you trust")
        return cls(file, digests, lines)

    @property
    def text(self) -> str:
        # git cannot merge changes to neighbouring lines, so a blank one separates entries.
        entries = (f"{name} {digest}" for name, digest in sorted(self.digests.items()))
        return "\n\n".join([_HEADER, *entries]) + "\n"

    def __contains__(self, source: Source) -> bool:
        return entry_name(source) in self.digests


def entry_name(source: Source) -> str:
    if isinstance(source, ExternalManifest):
        return f"manifest {_public(source.url)}"
    version = source.version.removeprefix("v").replace("_", "+")  # helm takes these for one version
    return f"chart {source.name} {version} {_public(source.repository)}"


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def _public(url: str) -> str:
    """One word, with no login. A query may hold a token, so only a short hash tells two apart."""
    address, _, query = re.sub(r"(?<=://)[^/?]*@", "", url, count=1).partition("?")
    address = re.sub(r"\s", "%20", address)
    return f"{address}?{hashlib.sha256(query.encode()).hexdigest()[:8]}" if query else address
