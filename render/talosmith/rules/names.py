"""Matching names: whether one is a typo of another, and whether a text mentions it."""

import re
from collections.abc import Iterable


class NearMisses:
    """Stricter than `did_you_mean`, which only has to advise once a mistake is certain."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_variant: dict[str, dict[str, str]] = {}
        for name in sorted(names):
            series = _series(name)
            for variant in _variants(name):
                self._by_variant.setdefault(variant, {}).setdefault(series, name)

    def meant_by(self, name: str) -> str | None:
        """The name from which this differs by a letter added, lost, changed or moved, or by punctuation."""
        own = _series(name)
        # A name of four letters has no shorter variant, by which a swap would be found.
        swaps = (name[:at] + name[at + 1] + name[at] + name[at + 2 :] for at in range(len(name) - 1))
        variants = (*_variants(name), *(swaps if len(name) == 4 else ()))
        near = (entry for variant in variants for entry in self._by_variant.get(variant, {}).items())
        return next((other for series, other in near if series != own), None)


def _variants(name: str) -> list[str]:
    letters = re.sub(r"[-_.]", "", name.lower())
    shorter = [letters[:index] + letters[index + 1 :] for index in range(len(letters))]
    return [variant for variant in (letters, *shorter) if len(variant) > 3]


def _series(name: str) -> str:
    """The same for `db`, `db-1` and `db-2`, or `zone-a` and `zone-b`, which are siblings and no slips."""
    return re.sub(r"-?\d+|-[a-z]\b", "", name)


def names_in(texts: Iterable[str]) -> set[str]:
    words = {word.rstrip(".") for text in texts for word in re.findall(r"[\w.-]+", text)}
    return words | {word.partition(".")[0] for word in words}
