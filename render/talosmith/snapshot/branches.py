"""Templates that branch on an encrypted variable. With stand-ins, they may skip the part that counts."""

from typing import Any

from talosmith.model.encrypted import EncryptedValue
from talosmith.model.paths import last_key, leaves
from talosmith.repo.files import SourceFile
from talosmith.repo.repository import Repository
from talosmith.snapshot.includes import all_texts
from talosmith.snapshot.inputs import Input
from talosmith.snapshot.secrets import StandIns
from talosmith.snapshot.variables import read_variables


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


def all_inputs(repository: Repository, template: SourceFile) -> list[Any]:
    """What any branch may be made from, secrets aside: the texts, and the variables that they mention."""
    texts = all_texts(repository, template)
    values, hidden = read_variables(repository, StandIns(repository.cluster.stand_ins))
    encrypted = {secret.path for secret in hidden}
    mentioned = [
        (path, value)
        for path, value in leaves(values)
        if path and path not in encrypted and any(str(path[0]) in text for text in texts)
    ]
    return [texts, sorted(mentioned, key=repr)]
