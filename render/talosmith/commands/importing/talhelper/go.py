"""talhelper's Go templates."""

from collections.abc import Callable, Mapping
from typing import Any

from talosmith.commands.importing.go_template import GoTemplate
from talosmith.commands.importing.source import SourceText
from talosmith.model.errors import InputError
from talosmith.model.paths import leaves, to_dotted


def render(
    text: str, data: Mapping[str, Any], file: str, variable: Callable[[str], str] = lambda name: ""
) -> str:
    """`variable` gives what Sprig's `env` does."""
    try:
        template = GoTemplate(SourceText(file, text))
        return template.render([data], {name: variable(name) for name in template.environment})[0]
    except InputError as error:
        paths = (path[:3] for path, _ in leaves(data))
        fields = dict.fromkeys(f".{to_dotted([s for s in path if str(s)[0].isupper()])}" for path in paths)
        error.message = f"a Go template cannot be carried over: {error.message}"
        error.fix = f"write its result in its place, or use only {', '.join(fields)}"
        raise
