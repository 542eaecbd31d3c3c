"""Regular expressions as Go's programs and Renovate read them."""

from typing import Any


def compile_re2(pattern: str) -> Any:
    """The result matches bytes. A `ValueError` says why RE2 rejects the pattern."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        raise ValueError(error.args[0].decode(errors="replace")) from None
