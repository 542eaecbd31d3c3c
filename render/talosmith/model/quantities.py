"""Kubernetes quantities, such as `500m` and `1Gi`."""

import math
import re
from fractions import Fraction
from typing import Any

_QUANTITY = re.compile(
    r"([-+]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30}))(?:[eE]([-+]?[0-9]{1,2})|([A-Za-z]{0,2}))"
)
_UNITS = {
    **{unit: Fraction(1000) ** power for power, unit in enumerate(["n", "u", "m", "", *"kMGTPE"], -3)},
    **{f"{unit}i": Fraction(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}


def thousandths(value: Any) -> int | None:
    """A quantity's value, rounded up to the thousandths that the server keeps. None if it is no quantity."""
    match = _QUANTITY.fullmatch(str(value).strip())
    if not match or (match[2] is None and match[3] not in _UNITS):
        return None
    exact = Fraction(match[1]) * (Fraction(10) ** int(match[2]) if match[2] else _UNITS[match[3]]) * 1000
    return math.ceil(exact) if exact > 0 else math.floor(exact)
