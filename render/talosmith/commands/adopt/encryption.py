"""Choosing which of the new files to encrypt, and their recipients."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from talosmith.commands.adopt.adoption import Adoption
from talosmith.commands.adopt.running import Running
from talosmith.model.errors import TalosmithError
from talosmith.model.paths import FieldPath, last_key, leaves
from talosmith.repo import creation_rules, edits
from talosmith.repo.creation_rules import RULES_FILE
from talosmith.repo.files import SourceFile, read_file
from talosmith.repo.layout import BOOTSTRAP, BUNDLE_FILE, file_names
from talosmith.talos.config import secret_fields
from talosmith.writing import scaffold
from talosmith.writing.encrypt import FreshSecrets, encrypt

_RULES = """\
# The first rule that matches wins. After changing a recipient, run `sops updatekeys FILE`.
creation_rules:
  - path_regex: (^|/)talos-(secrets|vars)\\.sops\\.ya?ml$
    age: {age}
  - path_regex: (^|/)(bootstrap|bases?)/.+\\.sops\\.ya?ml$
    encrypted_regex: {regex}
    mac_only_encrypted: true
    age: {age}

stores:
  yaml:
    indent: 2
"""

_FREE_TEXT = {"content", "contents", "manifest", "pods", "extraManifests", "username"}
_SECRET_NAME = re.compile(
    r"secret|token|passw|passphrase|credential|(api|access|auth|private)[-_]?key", re.IGNORECASE
)
_SECRET_TEXT = re.compile(
    r"://[^/\s]*@|://\S*\?|PRIVATE KEY|(secret|token|passw\w*|key)\s*[=:]|(?=[\w+=]*\d)[A-Za-z0-9+=_]{28}",
    re.IGNORECASE,
)

_Keys = dict[str, list[str] | None]
"""By file: the keys to encrypt, or None for all of it."""


def encrypted_files(
    adoption: Adoption, running: Running, secrets: FreshSecrets, recipient: str | None, key_file: Path | None
) -> tuple[dict[str, str], scaffold.NewKey | None]:
    """The files as they are written, and the key if one has to be made."""
    files = adoption.files()
    secret: _Keys = {}
    for layer, documents in adoption.patches.items():
        if keys := _secret_keys(documents):
            path = f"{BOOTSTRAP}/{layer}.sops.yaml"
            secrets.clear[path], secret[path] = files.pop(f"{BOOTSTRAP}/{layer}.yaml"), keys
    if adoption.patches:
        adoption.note(
            "derived",
            "note",
            "secrets were recognised by their names and values, which can miss some: "
            "read the patches before you commit",
        )
    if not adoption.existing("talos-secrets"):
        secrets.clear[BUNDLE_FILE], secret[BUNDLE_FILE] = running.bundle, None
    if not secret:
        return files, None
    if adoption.has(RULES_FILE):
        rules, key = _users_rules(adoption, secret, recipient, key_file), None
    else:
        rules, key = _new_rules(adoption, secret, recipient, key_file)
        files[RULES_FILE] = rules
    files |= {path: encrypt(secrets.clear[path], path, rules, keys) for path, keys in secret.items()}
    return files, key


def _secret_paths(document: dict[str, Any]) -> list[FieldPath]:
    """What may be a secret, by its name or its looks. A file's content can hold anything."""
    known = secret_fields(document)
    return [
        path
        for path, value in leaves(document)
        if value not in ("", None, [], {})
        and not isinstance(value, bool)
        and path[-1] != "$patch"
        and (
            known.covers(path)
            or _FREE_TEXT.intersection(path)
            or _SECRET_NAME.search(last_key(path))
            or (path[-1] != "image" and _SECRET_TEXT.search(str(value)))
        )
    ]


def _secret_keys(documents: Sequence[dict[str, Any]]) -> list[str]:
    """The names for `encrypted_regex`."""
    paths = (path for document in documents for path in _secret_paths(document))
    # A static Pod is encrypted only where it takes text from outside, or it would have no kind or name left.
    names = (last_key(path) for path in paths if "pods" not in path or _is_pod_input(path))
    return sorted(set(names))


def _is_pod_input(path: FieldPath) -> bool:
    return last_key(path) in ("value", "args", "command") or "annotations" in path


def _users_rules(adoption: Adoption, secret: _Keys, recipient: str | None, key_file: Path | None) -> str:
    rules = read_file(adoption.root, RULES_FILE).text
    for path, names in secret.items():
        rule = creation_rules.require_rule(rules, path)[1]
        _warn_of_narrow_rule(adoption, path, creation_rules.secret_regex(rule), names)
        if key_file or (recipient and not creation_rules.age_recipients(rule) >= set(recipient.split(","))):
            raise TalosmithError(
                f"it already names the recipients of {path}",
                file=RULES_FILE,
                fix="leave out --age and --key-file, or change the rule",
            )
    return rules


def _new_rules(
    adoption: Adoption, secret: _Keys, recipient: str | None, key_file: Path | None
) -> tuple[str, scaffold.NewKey | None]:
    if not recipient and any(SourceFile(name, "").is_sops for name in file_names(adoption.root)):
        raise TalosmithError(
            f"{BOOTSTRAP}/ has encrypted files, but no {RULES_FILE} beside it names their recipients",
            fix="pass your recipient with --age",
        )
    key = None if recipient else scaffold.new_key(adoption.root, adoption.repository().cluster.name, key_file)
    names = (name for keys in secret.values() for name in keys or ())
    regex = creation_rules.covering("^(data|stringData)$", names)
    return _RULES.format(age=key.key.recipient if key else recipient, regex=edits.scalar(regex)), key


def _warn_of_narrow_rule(adoption: Adoption, path: str, regex: str | None, keys: list[str] | None) -> None:
    if regex and (keys is None or creation_rules.covering(regex, keys) != regex):
        fix = (
            "give it a rule with no `encrypted_regex`"
            if keys is None
            else f"add these to its `encrypted_regex`: {', '.join(keys)}"
        )
        adoption.note(
            "narrow-rule",
            "warning",
            f"encrypting {path} again by its rule would leave secrets in plain text",
            fix,
            RULES_FILE,
        )
