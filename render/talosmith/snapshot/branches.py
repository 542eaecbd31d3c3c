"""Finding templates that branch on an encrypted variable. A stand-in may select the wrong branch."""

import re
from typing import Any

from talosmith.model.cluster import Node
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.paths import last_key, leaves, with_value
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.includes import all_texts
from talosmith.snapshot.inputs import JINJA, Input
from talosmith.snapshot.secrets import StandIns
from talosmith.snapshot.variables import read_variables, template_names


def branches_on(opened: Input) -> list[EncryptedValue]:
    """An encrypted text is never empty, so it is as true as its stand-in."""
    if not (opened.file.is_template and opened.secrets):
        return []

    from talosmith.snapshot.jinja_source import tested_names

    return [
        secret
        for secret in opened.secrets
        if any(
            last_key(("", *secret.path)) in tested_names(file.text, for_truth=secret.type != "str")
            for file in (opened.file, *opened.included)
        )
    ]


def all_inputs(repository: Repository, template: SourceFile, node: Node | None) -> list[Any]:
    """What any branch may be made from: the texts, and the fields they mention, secrets as ciphertext."""
    texts = all_texts(repository, template)
    code = " ".join(part for text in texts for part in JINJA.findall(text))
    values, hidden = read_variables(repository, StandIns(()))
    for secret in hidden:
        values = with_value(values, secret.path, secret.ciphertext)
    fields = {}
    for name, mapping in template_names(repository, None, values, node).items():
        keys = set(re.findall(rf"(?<![\w.]){name}\b(?:\.(\w+))?", code))
        # Used whole, as in `vars | tojson` or `vars.items()`, any of its fields may count.
        is_whole = bool(keys & {"", "get", "items", "values", "keys"})
        fields[name] = {key: mapping[key] for key in mapping if is_whole or key in keys}
    return [texts, sorted(leaves(fields), key=repr)]
