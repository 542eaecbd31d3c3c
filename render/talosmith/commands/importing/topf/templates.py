"""Importing a Go template: as Jinja if every node gets the same result, or else as its output."""

import itertools
import re
from collections.abc import Mapping, Sequence
from typing import Any

from talosmith.commands.importing.go_template import GoTemplate
from talosmith.commands.importing.imported import Imported, ImportedFile
from talosmith.commands.importing.source import with_last_line_break
from talosmith.commands.importing.topf.config import TopfNode
from talosmith.commands.importing.topf.expressions import UntranslatableError
from talosmith.commands.importing.topf.translation import to_jinja, verbatim
from talosmith.commands.importing.topf.variables import Variables
from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import leaves, same, with_value
from talosmith.repo.files import SourceFile
from talosmith.snapshot import jinja

Outputs = Mapping[TopfNode, str]


def render(template: GoTemplate, nodes: Sequence[TopfNode], variables: Variables) -> dict[TopfNode, str]:
    texts = template.render([variables.in_topf(node) for node in nodes], variables.environment)
    return dict(zip(nodes, texts, strict=True))


def documents(template: GoTemplate, node: TopfNode, output: str) -> list[Any]:
    try:
        return yaml.load_all(output, template.label, yaml.Reader.STRICT)
    except InputError as error:  # its message may quote a secret
        raise InputError(
            f"for {node.host}, line {error.line} of its output is not valid YAML",
            file=template.label,
            fix="`topf render` shows the full error",
        ) from None


def may_use_secrets(template: GoTemplate, variables: Variables) -> bool:
    """Unless it only ever names plain keys, and hands no whole structure on."""
    sets_dot: list[bool] = []
    """For each open block. What `.` stands for inside one was judged where it opened."""
    for words in (action.words for action in template.actions if action.words):
        if words[0] in ("end", "else"):
            del sets_dot[-1:]
        for word in words:
            is_whole = re.fullmatch(r"\$|.*\.(Data|Nodes?)", word) or (word == "." and not any(sets_dot))
            if variables.secret_names and (is_whole or variables.secret_names.intersection(word.split("."))):
                return True
        if words[0] in ("if", "else", "range", "with", "define", "block"):
            sets_dot.append(words[0] not in ("if", "else"))
    return False


def carry_over(
    template: GoTemplate, stem: str, outputs: Outputs, variables: Variables, imported: Imported
) -> ImportedFile:
    try:
        text = to_jinja(template, variables.root(), variables.environment_root)
        wanted = {node: documents(template, node, output) for node, output in outputs.items()}
        for ending in (
            ("",) if text.endswith("\n") else ("\n", "{# The text ends without a line break. -#}\n")
        ):
            if all(_gives(text + ending, variables, node, wanted[node]) for node in outputs):
                return ImportedFile(f"{stem}.yaml.j2", text + ending, template.label)
        cause = "it would give a different result in Jinja"
    except UntranslatableError as error:
        cause = f"Jinja has nothing like {error}"
    if not outputs:
        raise InputError(
            f"{cause}, and there is no node to render it for",
            file=template.label,
            fix="move it away, and rewrite it in Jinja when you add such a node",
        )
    file = _filled_in(template, stem, outputs, variables)
    imported.note(
        "warning",
        f"{cause}, so bootstrap/{file.name} holds its output, which no longer follows the variables",
        file=template.label,
        fix="rewrite that file in Jinja, and compare again",
    )
    return file


def _gives(text: str, variables: Variables, node: TopfNode, wanted: list[Any]) -> bool:
    try:
        output = jinja.expand(SourceFile("patch.yaml.j2", text), variables.in_talosmith(node)).text
        return same(yaml.load_all(output, "", yaml.Reader.STRICT), wanted)
    except InputError:
        return False


def _filled_in(template: GoTemplate, stem: str, outputs: Outputs, variables: Variables) -> ImportedFile:
    """One branch for each different output. A new node gets an error, and not another node's settings."""
    is_secret = may_use_secrets(template, variables)
    groups: dict[str, list[TopfNode]] = {}
    for node, output in outputs.items():
        documents(template, node, output)  # the next line's error could quote a secret
        groups.setdefault(with_last_line_break(output, template.label), []).append(node)
    is_for_any_node = not any("Node" in word for action in template.actions for word in action.words)
    is_one = len(groups) == 1 and (is_for_any_node or stem.startswith("talos-node-"))
    if is_one and not is_secret:
        return ImportedFile(f"{stem}.yaml", next(iter(groups)), template.label)
    counter = itertools.count(1)
    branches = []
    for output, nodes in groups.items():
        text = verbatim(output)
        if is_secret:
            text = _without_secrets(template, documents(template, nodes[0], output), stem, counter, variables)
        if is_one:
            return ImportedFile(f"{stem}.yaml.j2", text, template.label)
        names = ", ".join(f'"{node.name}"' for node in nodes)
        branches.append(f"if node.name in [{names}] %}}\n{text}")
    otherwise = '{% else %}\n{{ fail("add a branch for " ~ node.name) }}\n{% endif %}\n'
    return ImportedFile(f"{stem}.yaml.j2", "{% " + "{% el".join(branches) + otherwise, template.label)


def _without_secrets(
    template: GoTemplate, values: list[Any], stem: str, counter: "itertools.count[int]", variables: Variables
) -> str:
    """Each value that the template does not spell out becomes an encrypted variable."""
    spelled = "\n".join(part for part in template.parts if isinstance(part, str))

    def is_spelled(value: Any) -> bool:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return value in ("", None, [], {}) or bool(re.search(rf"(?<!\w){re.escape(text)}(?!\w)", spelled))

    places = {}
    for path, value in list(leaves(values)):
        if not all(is_spelled(step) for step in path if isinstance(step, str)):
            raise InputError(
                "it cannot be rewritten in Jinja, and the keys of its output may come from a secret",
                file=template.label,
                fix="move the part that uses encrypted data to a template of its own, with plain actions",
            )
        if not is_spelled(value):
            name = f"value{next(counter)}"
            places[f"SECRET-{name}-END"] = variables.keep_secret(("filled", stem, name), value)
            values = with_value(values, path, f"SECRET-{name}-END")
    text = verbatim(yaml.dump_all(values))
    for mark, place in places.items():
        text = text.replace(mark, f"{{{{ {place} | tojson }}}}")
    return text
