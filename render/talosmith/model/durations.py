"""Lengths of time, as people type them."""

import re
from datetime import timedelta

from talosmith.model.errors import TalosmithError

_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"([0-9]{1,6})([dhms])"


def parse_duration(text: str, flag: str) -> timedelta:
    if re.fullmatch(f"({_PART}){{1,4}}", text):
        seconds = sum(int(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
        if 0 < seconds <= 365 * _SECONDS["d"]:
            return timedelta(seconds=seconds)
    raise TalosmithError(
        f"{flag} {text!r} is not a length of time between 1s and 365d",
        fix="write it as 90s, 30m, 8h, 1h30m or 2d",
    )


def spell_duration(seconds: float) -> str:
    """In whole seconds, as a flag takes it: 45s, 1m30s, 2h."""
    text, rest = "", int(seconds)
    for unit, length in _SECONDS.items():
        number, rest = divmod(rest, length)
        if number:
            text += f"{number}{unit}"
    return text or "0s"
