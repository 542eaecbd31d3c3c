"""Semantic versions."""

import re
from dataclasses import dataclass
from functools import total_ordering

Minor = tuple[int, int]

_SEMVER = re.compile(r"v?(\d{1,18})\.(\d{1,18})\.(\d{1,18})(?:-([0-9A-Za-z.-]+))?(?:[+_][0-9A-Za-z.+-]+)?")


@total_ordering
@dataclass(frozen=True)
class Version:
    """Prints without the `v`."""

    major: int
    minor: int
    patch: int
    pre_release: str = ""

    @classmethod
    def parse(cls, text: str) -> "Version | None":
        match = _SEMVER.fullmatch(text)
        return cls(int(match[1]), int(match[2]), int(match[3]), match[4] or "") if match else None

    @property
    def series(self) -> Minor:
        return (self.major, self.minor)

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}" + (
            f"-{self.pre_release}" if self.pre_release else ""
        )

    def __lt__(self, other: "Version") -> bool:
        return self._order() < other._order()

    def _order(self) -> tuple[int, int, int, bool, list[tuple[int, int, str]]]:
        parts = [
            (0, int(part), "") if part.isdecimal() else (1, 0, part) for part in self.pre_release.split(".")
        ]
        return (self.major, self.minor, self.patch, not self.pre_release, parts)


def spell(minor: Minor) -> str:
    return f"v{minor[0]}.{minor[1]}"
