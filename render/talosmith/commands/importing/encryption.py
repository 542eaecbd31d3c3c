"""Encrypting the new files to the recipients of the old ones."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talosmith.commands.importing.imported import Imported, ImportedFile
from talosmith.commands.importing.source import Source, SourceText
from talosmith.model import yaml
from talosmith.model.errors import TalosmithError
from talosmith.model.paths import items_at
from talosmith.programs import process
from talosmith.repo import creation_rules
from talosmith.repo.creation_rules import RULES_FILE
from talosmith.repo.files import SourceFile, read_text
from talosmith.repo.layout import BOOTSTRAP
from talosmith.writing import scaffold
from talosmith.writing.encrypt import encrypt

_HEADER = "# The first rule that matches wins. After changing a recipient, run `sops updatekeys FILE`.\n"
_WHOLE = r"(^|/)bootstrap/talos-(secrets|vars)\.sops\.ya?ml$"
_IN_PART = r"(^|/)bootstrap/.+\.sops\.ya?ml$"


@dataclass(frozen=True)
class Encrypted:
    files: dict[str, str]
    """As they are written, by their path from the root."""
    key: scaffold.NewKey | None


def encrypted_files(
    root: Path,
    source: Source,
    imported: Imported,
    planned: Sequence[ImportedFile],
    recipient: str | None,
    key_file: Path | None,
) -> Encrypted:
    secret = {f"{BOOTSTRAP}/{file.name}": file for file in planned if SourceFile(file.name, "").is_sops}
    key, keys = None, {"age": recipient} if recipient else None
    if not keys and not key_file:
        opened = [text for text in (imported.bundle, *source.opened.values()) if text.sops]
        keys = _keys_of(opened[0]) if opened else _rule_for(root / next(iter(secret)))
    if not keys:
        key = scaffold.new_key(root, imported.name, key_file)
        keys = {"age": key.key.recipient}
    rules = _rules(keys, [name for file in secret.values() for name in file.secret_keys or ()])

    def encrypted(path: str) -> str:
        return encrypt(secret[path].text, path, rules, secret[path].secret_keys)

    files = {f"{BOOTSTRAP}/{file.name}": file.text for file in planned}
    files |= zip(secret, process.parallel(encrypted, list(secret)), strict=True)
    if not (root / RULES_FILE).exists():
        files[RULES_FILE] = _HEADER + rules
    elif any(_people(_rule_for(root / path)) != _people(keys) for path in secret):
        wanted = yaml.dump(yaml.load(rules, RULES_FILE)["creation_rules"]).rstrip()
        imported.note(
            "warning",
            "it was left alone, and its rules do not give the new files the recipients that they have",
            file=str(root / RULES_FILE),
            fix=f"put these first in its creation_rules:\n{wanted}",
        )
    return Encrypted(files, key)


def _rules(keys: dict[str, Any], secret_keys: Sequence[str]) -> str:
    regex = creation_rules.covering("^(data|stringData)$", secret_keys)
    rules = [
        {"path_regex": _WHOLE, **keys},
        {"path_regex": _IN_PART, "encrypted_regex": regex, "mac_only_encrypted": True, **keys},
    ]
    return yaml.dump({"creation_rules": rules, "stores": {"yaml": {"indent": 2}}})


def _keys_of(text: SourceText) -> dict[str, Any]:
    """The file itself is the truth, and its rule may be stale. Only the rule tells how to reach a KMS."""
    keys = {
        "age": ",".join(entry["recipient"] for entry in items_at(text.sops, "age")),
        "pgp": ",".join(entry["fp"] for entry in items_at(text.sops, "pgp")),
    }
    candidates = ({kind: names for kind, names in keys.items() if names}, _rule_for(Path(text.label)))
    for candidate in candidates:
        if candidate and _people(candidate) == _people(text.sops):
            return candidate
    raise TalosmithError(
        f"no rule in a {RULES_FILE} above it names its recipients, so the new files cannot get the same ones",
        file=text.label,
        fix="add such a rule, or name an age recipient with --age",
    )


def _rule_for(path: Path) -> dict[str, Any] | None:
    """The keys in the nearest rule that covers a file."""
    path = path.resolve()
    for folder in path.parents:
        if (folder / RULES_FILE).is_file():
            text = read_text(folder / RULES_FILE, str(folder / RULES_FILE))
            if found := creation_rules.find_rule(text, path.relative_to(folder).as_posix()):
                return creation_rules.keys_of(found[1])
    return None


def _people(keys: Any) -> list[list[str]]:
    return sorted(map(sorted, creation_rules.key_groups(keys or {})))
