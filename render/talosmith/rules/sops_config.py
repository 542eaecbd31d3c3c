"""`sops-config`: encrypted files against their names, and against .sops.yaml."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.errors import InputError
from talosmith.model.findings import Finding, Severity
from talosmith.model.paths import FieldPath, leaves, lookup, to_dotted
from talosmith.repo.creation_rules import (
    RULES_FILE,
    Rule,
    age_recipients,
    covers,
    find_rule,
    key_groups,
    threshold,
)
from talosmith.repo.files import read_text
from talosmith.rules.causes import caused_by
from talosmith.rules.files import File

_ENCRYPT_AGAIN = "then decrypt and encrypt the file again"


def sops_config(root: Path, files: Sequence[File], cluster_keys: set[str]) -> Iterator[Finding]:
    """`cluster_keys` are the recipients of the age keys that Talos gives the cluster, if those are known."""
    for file in files:
        if file.documents and (file.source.is_sops or file.is_encrypted):
            yield from _name(file)
            try:
                yield from _against_rule(root, file)
                if file.is_encrypted:
                    yield from _content(file)
            except InputError as error:
                yield Finding.from_error("sops-config", error)
    yield from _cluster_access([file for file in files if file.is_encrypted], cluster_keys)


def stops_render(file: File) -> bool:
    """Whether a render stumbles over a mistake that this rule explains better."""
    return file.source.is_sops != file.is_encrypted or _hides_pin(file)


def _hides_pin(file: File) -> bool:
    header = re.match(r"(?:[ \t]*(?:#.*|---)?\n)*", file.source.text)
    has_pins = file.is_values or (file.in_bootstrap and file.source.stem == "talos")
    return bool(has_pins and header and "#ENC[" in header[0] and "renovate:" not in header[0])


def _finding(file: File, severity: Severity, message: str, fix: str, line: int | None = None) -> Finding:
    line = line or file.documents[0].line_of(("sops",))
    return Finding(rule="sops-config", severity=severity, message=message, file=file.path, line=line, fix=fix)


def _habit(file: File, severity: Severity, message: str, fix: str, line: int | None = None) -> Finding:
    """What follows from .sops.yaml or a way of working, and so holds for many files at once."""
    return caused_by(message, _finding(file, severity, message, fix, line))


def _metadata(file: File) -> Any:
    return next((block for each in file.documents if (block := lookup(each.value, "sops"))), {})


def _name(file: File) -> Iterator[Finding]:
    if not file.is_encrypted:
        fix = f"run `sops encrypt --in-place {file.path}`, or take `.sops` out of its name"
        yield _finding(file, "error", "its name says that it is encrypted, but it is not", fix, 1)
    elif not file.source.is_sops:
        # The operator in the cluster does not go by names; talosmith does.
        severity: Severity = "error" if file.in_bootstrap else "warning"
        fix = f"name the file {file.source.stem}.sops.yaml"
        yield _habit(file, severity, "it is encrypted, but its name does not say so", fix)


def _against_rule(root: Path, file: File) -> Iterator[Finding]:
    # sops takes the nearest one above the working folder, which may be the file's own.
    place = Path(os.path.normpath(root / file.path))
    folders = [each for each in place.parents if (each / RULES_FILE).is_file()]
    found = None
    for folder in folders:
        text = read_text(folder / RULES_FILE, RULES_FILE)
        if found := find_rule(text, place.relative_to(folder).as_posix()):
            break
    if not found:
        message = f"no creation rule in {RULES_FILE} matches it, so sops cannot encrypt it or update its keys"
        yield _habit(file, "warning", message, "add a rule whose `path_regex` matches it")
        return
    if file.is_encrypted and (difference := recipients_differ(found[1], _metadata(file), file.path)):
        message = f"its recipients differ from those of its creation rule: it {difference[0]}"
        yield _habit(file, "error", message, difference[1])
    if found[1].get("unencrypted_comment_regex") or lookup(_metadata(file), "unencrypted_comment_regex"):
        message = "`unencrypted_comment_regex` also leaves the values below a matching comment in plain text"
        yield _habit(
            file, "warning", message, f"use `encrypted_regex`, which keeps the header, {_ENCRYPT_AGAIN}"
        )


def recipients_differ(rule: Rule, metadata: Any, path: str) -> tuple[str, str] | None:
    """How a file's `sops:` block departs from its rule, and the fix."""
    wanted_groups, groups = key_groups(rule), key_groups(metadata)
    wanted = set().union(*wanted_groups)
    # For an Azure key that the rule names without a version, sops writes the latest one.
    groups = [
        {key if name not in wanted and (key := name.rpartition("/")[0]) in wanted else name for name in group}
        for group in groups
    ]
    actual = set().union(*groups)
    parts = [f"lacks {name}" for name in sorted(wanted - actual)]
    parts += [f"can still be decrypted by {name}" for name in sorted(actual - wanted)]
    if not parts and sorted(map(sorted, groups)) != sorted(map(sorted, wanted_groups)):
        parts.append("has them in other key groups")
    fix = f"run `sops updatekeys {path}`"
    if actual - wanted:
        fix += f", then `sops rotate --in-place {path}`, since the old recipient knows the data key"
    if threshold(metadata) != threshold(rule):
        parts.append(f"needs {threshold(metadata)} of its key groups to decrypt, not {threshold(rule)}")
        fix = "decrypt and encrypt the file again, since `sops updatekeys` does not apply a rule's threshold"
    return (" and ".join(parts), fix) if parts else None


def _content(file: File) -> Iterator[Finding]:
    metadata = _metadata(file)
    regex = lookup(metadata, "encrypted_regex")
    if _hides_pin(file):
        message = "the header is encrypted, so neither talosmith nor Renovate can read the pin"
        yield _finding(file, "error", message, f"set `encrypted_regex` in {RULES_FILE}, {_ENCRYPT_AGAIN}", 1)
    plain = [(each, path) for each in file.documents for path in _plain_paths(each)]
    if plain and not lookup(metadata, "mac_only_encrypted"):
        message = "editing one of its plain values without the age key will break its MAC"
        yield _habit(
            file, "warning", message, f"set `mac_only_encrypted: true` in {RULES_FILE}, {_ENCRYPT_AGAIN}"
        )
    for document, path in plain:
        if regex and covers(regex, path):
            message = (
                f"{to_dotted(path)} is in plain text though `encrypted_regex` covers it, so decrypting fails"
            )
            fix = f"remove it, and enter it with `sops edit {file.path}`"
            yield _finding(file, "error", message, fix, document.line_of(path))
    for document in [] if file.in_bootstrap else file.documents:
        kind = str(lookup(document.value, "kind"))
        if encrypted.MARK in kind + str(lookup(document.value, "metadata", "name")):
            message = "its kind or name is encrypted, so Argo CD cannot apply it"
            fix = f"set `encrypted_regex: ^(data|stringData)$` in {RULES_FILE}, {_ENCRYPT_AGAIN}"
            yield _habit(file, "error", message, fix, document.line)
        elif kind == "Secret":
            message = "unless a plugin decrypts it, Argo CD applies this Secret as ciphertext"
            yield _habit(file, "warning", message, "make it a SopsSecret", document.line)


def _plain_paths(document: yaml.Document) -> Iterator[FieldPath]:
    for path, value in leaves(encrypted.content(document)):
        if value not in (None, "", {}, []) and not str(value).startswith(encrypted.MARK):
            yield path


def _cluster_access(files: Sequence[File], known: set[str]) -> Iterator[Finding]:
    """Without the key, the cluster's is taken to be one that opens SopsSecrets and nothing in bootstrap/."""
    secrets = [f for f in files if any(lookup(each.value, "kind") == "SopsSecret" for each in f.documents)]
    operators = {key for file in files if file.in_bootstrap for key in age_recipients(_metadata(file))}
    keys = known or {key for file in secrets for key in age_recipients(_metadata(file))} - operators
    for file in secrets:
        recipients = age_recipients(_metadata(file))
        if keys and recipients and not keys & recipients:
            whose = "the cluster's age key" if known else "the age key of the other SopsSecrets"
            message = f"{whose} ({', '.join(sorted(keys))}) cannot decrypt this SopsSecret"
            fix = f"add that recipient to its rule in {RULES_FILE}, and run `sops updatekeys {file.path}`"
            yield _finding(file, "error" if known else "warning", message, fix)
