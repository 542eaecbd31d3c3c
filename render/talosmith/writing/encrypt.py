"""Encrypting a file that talosmith writes, and making sure that it is encrypted."""

from collections.abc import Iterable
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import ProgramError
from talosmith.model.paths import leaves, lookup, to_dotted
from talosmith.programs import sops
from talosmith.repo import creation_rules
from talosmith.repo.creation_rules import RULES_FILE
from talosmith.repo.files import SourceFile
from talosmith.snapshot.secrets import Decrypted


class FreshSecrets(Decrypted):
    """What was just encrypted needs no key: the user may have given only its recipient."""

    def __init__(self) -> None:
        super().__init__()
        self.clear: dict[str, str] = {}

    def _reveal(
        self, file: SourceFile, on_disk: list[yaml.Document], secrets: list[EncryptedValue]
    ) -> list[tuple[Any, str]]:
        if file.path not in self.clear:
            return super()._reveal(file, on_disk, secrets)
        return [(each.value, each.text) for each in yaml.load_documents(self.clear[file.path], file.path)]


def encrypt(text: str, path: str, rules: str, keys: Iterable[str] | None, regex: str | None = None) -> str:
    """To the recipients that `rules`, the text of a .sops.yaml, has for `path`.

    What is secret is not left to the rule alone: it is also all below `keys` and all that `regex`
    matches, or everything if `keys` is None.
    """
    _, rule = creation_rules.require_rule(rules, path)
    own = creation_rules.keys_of(rule)
    wanted = ""
    if keys is not None:
        wanted = _either(creation_rules.secret_regex(rule), regex)
        wanted = creation_rules.covering(wanted, keys)
        own |= {"encrypted_regex": wanted, "mac_only_encrypted": True}
    stores = lookup(yaml.load(rules, RULES_FILE), "stores", default={})
    result = sops.encrypt_by(text, path, yaml.dump({"creation_rules": [own], "stores": stores}))
    _confirm(result, path, wanted)
    return result


def _either(first: str | None, second: str | None) -> str:
    if first and second and first.startswith(second.removesuffix(")$") + "|"):
        return first  # the rule is the file's own, extended
    return "|".join(dict.fromkeys(filter(None, (first, second))))


def _confirm(text: str, path: str, regex: str) -> None:
    for document in yaml.load_documents(text, path, yaml.Reader.SOPS):
        for place, value in leaves(encrypted.content(document)):
            secret = creation_rules.covers(regex, place)
            if secret and value not in ("", None, [], {}) and not str(value).startswith(encrypted.MARK):
                raise ProgramError(
                    f"sops left {to_dotted(place)} in plain text, so nothing was written",
                    file=path,
                    fix="try the sops that `talosmith tools install` installs, and report this",
                )
