"""Jinja, sandboxed and strict, for patches, URLs and scaffolds. Chart output never passes through it."""

import functools
import traceback
from collections.abc import Mapping
from typing import Any

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment

from talosmith.model.errors import InputError, TalosmithError

# For files that have to keep `{{ }}` as it is.
_SCAFFOLD_MARKS = ("[%", "%]", "[=", "=]", "[#", "#]")
_USUAL_MARKS = ("{%", "%}", "{{", "}}", "{#", "#}")


def expand(text: str, variables: Mapping[str, Any], file: str, *, scaffold: bool = False) -> str:
    try:
        return _compile(text, scaffold).render(variables)
    except TalosmithError:
        raise
    except jinja2.TemplateSyntaxError as error:
        raise InputError(
            f"not a valid template: {error.message}",
            file=file,
            line=error.lineno,
            fix="mend it; text that only looks like Jinja goes between {% raw %} and {% endraw %}",
        ) from None
    except Exception as error:  # an expression can fail in any way that Python can
        lines = [
            line
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_code.co_filename == "<template>"
        ]
        raise InputError(
            f"the template fails: {error}",
            file=file,
            line=lines[-1] if lines else None,
            fix=f"it can use {', '.join(variables)}; `| default(...)` covers a value that may be missing",
        ) from None


@functools.cache
def _compile(text: str, scaffold: bool) -> jinja2.Template:
    environment = ImmutableSandboxedEnvironment(
        *(_SCAFFOLD_MARKS if scaffold else _USUAL_MARKS),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=scaffold,
        finalize=lambda value: "null" if value is None else value,
    )
    # The same input must give the same bytes.
    del environment.filters["random"], environment.globals["lipsum"]
    return environment.from_string(text)
