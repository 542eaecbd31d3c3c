"""`yaml-trap`: a value that a YAML parser reads differently from how it looks."""

import re
from collections.abc import Iterator

from talosmith.model import yaml
from talosmith.model.findings import Finding, Severity
from talosmith.model.paths import FieldPath, lookup, to_dotted, to_pointer
from talosmith.model.scalars import YES_NO, as_key, read_plain
from talosmith.rules.causes import caused_by
from talosmith.rules.files import File

_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MODE = re.compile(r".*(mode|permissions?|umask)", re.IGNORECASE)
_VERSION = re.compile(r"tag(?!e)|version|revision", re.IGNORECASE)
# Any value might be a secret, so only those that cannot be much of one are quoted.
_SHORT = 6
_YES_NO = "some values are `yes` or `no`, which is read as true or false and not as text"


def yaml_traps(file: File) -> Iterator[Finding]:
    def finding(token: yaml.Token, severity: Severity, message: str, fix: str) -> Finding:
        return Finding(
            rule="yaml-trap",
            severity=severity,
            message=f"{to_dotted(token.path)} {message}",
            file=file.path,
            line=token.line,
            path=to_pointer(token.path),
            fix=fix,
        )

    for document in file.documents:
        lines: dict[FieldPath, dict[str | None, int]] = {}  # of each mapping's keys
        for token in document.tokens():
            if token.text is None:
                lines[token.path] = {}
                continue
            is_users = not (file.is_encrypted and token.path[:1] == ("sops",))
            if is_users and token.plain and token.text and (trap := _trap(file, document, token, token.text)):
                found = finding(token, *trap)
                yield caused_by(_YES_NO, found) if found.severity == "note" else found
            if token.is_key and token.text != "<<":
                siblings = lines[token.path[:-1]]
                if token.text in siblings:
                    message = f"appears twice, so the value on line {siblings[token.text]} is lost"
                    # sops, talosctl and kustomize refuse the file; helm takes the last.
                    yield finding(
                        token, "error" if file.source.is_sops else "warning", message, "merge the two"
                    )
                siblings[token.text] = token.line


def _trap(
    file: File, document: yaml.Document, token: yaml.Token, text: str
) -> tuple[Severity, str, str] | None:
    if lookup(document.value, "kind") == "CustomResourceDefinition":
        return None
    kustomized = file.in_kustomization and bool(lookup(document.value, "kind"))
    # kustomize makes text of every annotation, and like sops takes `yes` and `no` for text.
    if kustomized and token.path[:2] == ("metadata", "annotations"):
        return None
    value, typed = read_plain(text), read_plain(text, yes_no=not (file.source.is_sops or kustomized))
    is_text = not token.is_key and _must_be_text(document, token.path)
    short = len(text) <= _SHORT and not re.search("(?i)pass|secret|token|pin|data", to_dotted(token.path))
    said, read = (f"`{text}`", as_key(value)) if short else ("as written", "another value")
    if is_text and not isinstance(typed, str | None):
        return "error", "must be text, but is read as a number or a boolean", "put it in quotes"
    if text in YES_NO and not file.is_talos:
        # Text is what `mode: Off`, or `on` among a container's arguments, is meant to be.
        meant_as_text = token.is_key or text.lower() in ("on", "off") or token.path[-2:-1] == ("args",)
        if is_text or (kustomized and meant_as_text):
            return None
        if token.is_key:
            return "warning", f"is read as the key `{as_key(value)}`", "put it in quotes"
        fix = f"write `{as_key(value)}`, or put it in quotes if it is text"
        if kustomized:
            return "warning", f"is `{text}`, which kustomize turns into text", fix
        if file.source.is_sops:
            return (
                "warning",
                f"is `{text}`, which sops turns into text, and a chart treats any text as true",
                fix,
            )
        message = f"is `{text}`, which is read as {as_key(value)}"
        if file.in_bootstrap:
            return "warning", f"{message}, but as text once sops has encrypted the file", fix
        # An app's values never pass through sops, and there `yes` is mostly meant as true.
        return "note" if text.lower() in ("yes", "no") else "warning", message, fix
    if token.is_key:
        return None
    if file.source.is_sops and _DATE.fullmatch(text):
        return "warning", "is a date, to which sops adds a time", "put it in quotes"
    rewritten = re.fullmatch(r"\d+\.\d+0|0\d+|\d+e\d+|\d{20,}", text) and not isinstance(value, str)
    name = str(token.path[-1]) if token.path else ""
    is_version = re.fullmatch(r"\d+\.0", text) and _VERSION.search(name)
    meant = _MODE.fullmatch(name) or (text.startswith("0.") and not _VERSION.search(name))
    # talosctl reads a plain file's text fields as they are written. A variable is parsed before that.
    is_variable = file.source.stem == "talos-vars" or (file.source.stem == "cluster" and "vars" in token.path)
    if (rewritten or is_version) and not meant and (file.source.is_sops or is_variable or not file.is_talos):
        return "warning", f"is a number, so {said} becomes {read}", "put it in quotes"
    return None


def _must_be_text(document: yaml.Document, path: FieldPath) -> bool:
    """Where the API server refuses anything else."""
    kind = lookup(document.value, "kind")
    if not (kind and lookup(document.value, "metadata", "name")) or str(kind).startswith("Application"):
        return False
    if len(path) == 2 and kind in ("ConfigMap", "Secret"):
        return path[0] in ("data", "stringData")
    is_env = path[-1] == "value" and path[-3:-2] == ("env",) and "containers" in str(path).lower()
    return is_env or (len(path) == 3 and path[:2] in (("metadata", "labels"), ("metadata", "annotations")))
