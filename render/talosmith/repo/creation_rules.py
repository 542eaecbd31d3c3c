"""The creation rules of .sops.yaml: which one covers a file, and changing them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import FieldPath, items_at, lookup
from talosmith.model.regex import compile_re2
from talosmith.repo import edits

RULES_FILE = ".sops.yaml"

Rule = Mapping[str, Any]

_RULES = "creation_rules"
_WHAT_IS_SECRET = re.compile(r"(un)?encrypted_(regex|suffix|comment_regex)|mac_only_encrypted|path_regex")
# Each kind of key, by its names in rules and in files, and how one that is a mapping reads as text.
_RECIPIENT_FORMS = {
    "age": "{recipient}",
    "pgp": "{fp}",
    "kms": "{arn}",
    "gcp_kms": "{resource_id}",
    "hckms": "{key_id}",
    "azure_keyvault": "{vaultUrl}/keys/{key}/{version}",
    "azure_kv": "{vault_url}/keys/{name}/{version}",
    "hc_vault": "{vault_address}/v1/{engine_path}/keys/{key_name}",
    "hc_vault_transit_uri": "",
}
_IN_EVERY_OBJECT = {"apiVersion", "kind", "metadata", "name", "namespace", "spec", "type"}


def find_rule(text: str, path: str) -> tuple[int, Rule] | None:
    """The first that matches wins, as in sops."""
    rules = lookup(yaml.load(text, RULES_FILE), _RULES, default=[])
    if not isinstance(rules, list) or not all(isinstance(each, dict) for each in rules):
        raise InputError(f"{_RULES} is not a list of rules", file=RULES_FILE, fix="see sops's documentation")
    return next(
        ((i, rule) for i, rule in enumerate(rules) if matches(rule.get("path_regex") or "", path)), None
    )


def require_rule(text: str, path: str) -> tuple[int, Rule]:
    if found := find_rule(text, path):
        return found
    raise InputError(
        f"no creation rule matches {path}, so its recipients are not known",
        file=RULES_FILE,
        fix=f"add one to {_RULES}, with `path_regex: \\.sops\\.yaml$` and your age recipient under `age`",
    )


def matches(regex: str, text: str) -> bool:
    try:
        return bool(compile_re2(str(regex)).search(text.encode(errors="replace")))
    except ValueError as error:
        raise InputError(
            f"cannot read the regular expression {regex!r}: {error}",
            file=RULES_FILE,
            fix="rewrite it in Go's syntax, which sops uses and which has no look-around or back-references",
        ) from None


def covers(regex: str, place: FieldPath) -> bool:
    """sops encrypts all that lies below a key which the regex matches."""
    return any(matches(regex, step) for step in place if isinstance(step, str))


def secret_regex(rule: Rule) -> str:
    """The keys that a rule or a file's `sops:` block names as secret. Empty if it names none."""
    suffix = rule.get("encrypted_suffix")
    return str(rule.get("encrypted_regex") or (f"{_escape(str(suffix))}$" if suffix else ""))


def keys_of(rule: Rule) -> dict[str, Any]:
    """To whom it encrypts, without what it encrypts."""
    return {key: value for key, value in rule.items() if not _WHAT_IS_SECRET.fullmatch(key)}


def key_groups(value: Any) -> list[set[str]]:
    """The recipients of a rule, or of a file's `sops:` block, spelt the same for both."""
    return [_recipients(group) for group in items_at(value, "key_groups") or [value]]


def threshold(value: Any) -> int:
    """How many of its key groups it takes to decrypt."""
    count, wanted = len(key_groups(value)), lookup(value, "shamir_threshold")
    return wanted if count > 1 and wanted and isinstance(wanted, int) else count


def age_recipients(value: Any) -> set[str]:
    """In a rule, or in a file's `sops:` block."""
    return {name for group in key_groups(value) for name in group if name.startswith(("age1", "ssh-"))}


def _recipients(group: Any) -> set[str]:
    found = {name for merged in items_at(group, "merge") for name in _recipients(merged)}
    for kind, form in _RECIPIENT_FORMS.items():
        for entry in items_at(group, kind) or [lookup(group, kind) or ""]:
            text = form.format_map(defaultdict(str, entry)) if isinstance(entry, dict) else str(entry)
            found.update(_spelt(kind, name) for name in text.split(",") if name.strip())
    return found


def _spelt(kind: str, name: str) -> str:
    """Without what has no bearing on which key it is: an SSH key's comment, an AWS role, spaces."""
    if kind == "age":
        return " ".join(name.split()[:2])
    name = "".join(name.split())
    return name.upper() if kind == "pgp" else name.partition("+arn:")[0].rstrip("/")


def covering(regex: str | None, names: Iterable[str]) -> str:
    """`regex`, extended where it does not match a name."""
    missing = [name for name in dict.fromkeys(names) if not (regex and matches(regex, name))]
    new = "|".join(map(_escape, missing))
    if regex and (not new or re.fullmatch(r"\^\(([^()\\]|\\.)*\)\$", regex)):
        return f"{regex[:-2]}|{new})$" if new else regex
    return f"{regex}|^({new})$" if regex else f"^({new})$"


def with_secret_keys(text: str, path: str, names: Sequence[str]) -> str:
    """The rules, changed so that encrypting `path` again encrypts the values of these keys."""
    index, rule = require_rule(text, path)
    regex = covering(secret_regex(rule), names)
    if regex == secret_regex(rule):
        return text
    only_this_file = f"(^|/){re.escape(path)}$".replace(r"\-", "-")
    harms_others = _IN_EVERY_OBJECT.intersection(names) and rule.get("path_regex") != only_this_file
    # A rule with no regex must go on hiding all that it does in its other files.
    if harms_others or not rule.get("encrypted_regex"):
        return with_rule(text, index, only_this_file, regex, keys_of(rule))
    return edits.put(text, RULES_FILE, (_RULES, index, "encrypted_regex"), regex)


def with_rule(text: str, index: int, path_regex: str, encrypted_regex: str, keys: Rule) -> str:
    rule = {"path_regex": path_regex, "encrypted_regex": encrypted_regex, "mac_only_encrypted": True, **keys}
    return edits.add_item(text, RULES_FILE, (_RULES,), rule, index=index)


def _escape(name: str) -> str:
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name)
