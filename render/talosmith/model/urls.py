"""Addresses that are safe to show."""

import re


def without_login(text: object) -> str:
    """Also for addresses inside a message, which `urlsplit` would not find."""
    return re.sub(r"(?<=://)[^/\s]*@", "", str(text))
