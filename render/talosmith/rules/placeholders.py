"""`placeholder`: text that was meant to be replaced, and was not."""

import re
from collections.abc import Iterator
from typing import Any

from talosmith.model.findings import Finding
from talosmith.model.paths import leaves, to_dotted, to_pointer
from talosmith.rules.files import File
from talosmith.rules.keyed import ClearValues
from talosmith.snapshot.assemble import NodeConfig
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.placeholders import is_credential, is_placeholder

_COMMENT = re.compile(r"(?:^|\s)# (?:\w+\. )?REPLACE ")
_VALUE = re.compile(r"\bREPLACE-WITH-[A-Z]|\AREPLACE[-_]?ME\Z")


def left_to_replace(file: File, clear: ClearValues) -> Iterator[Finding]:
    """What `init` and `add` leave for the user to fill in."""

    def finding(line: int, message: str, fix: str, path: str | None = None) -> Finding:
        return Finding(
            rule="placeholder",
            severity="warning",
            message=message,
            file=file.path,
            line=line,
            path=path,
            fix=fix,
        )

    if not file.documents or ("REPLACE" not in file.source.text and not file.source.is_sops):
        return
    opened = clear.get(file.path, {})
    for number, line in enumerate(file.source.text.split("\n"), 1):
        # A comment about encrypted values speaks for them only while they cannot be read.
        if _COMMENT.search(line) and not (opened and "sops edit" in line):
            yield finding(number, "a REPLACE comment is left", "do what it says, then delete the comment")
    values = [(doc, path, value) for doc in file.documents for path, value in leaves(doc.value)]
    values += [(file.documents[key.document], key.path, value) for key, value in opened.items()]
    for document, path, value in values:
        if isinstance(value, str) and _VALUE.search(value):
            fix = f"set it with `sops edit {file.path}`" if file.source.is_sops else "put in your own value"
            message = f"{to_dotted(path)} is still a REPLACE placeholder"
            yield finding(document.line_of(path), message, fix, to_pointer(path))


def unfilled_variables(snapshot: Snapshot, made: NodeConfig, clear: ClearValues) -> Iterator[Finding]:
    """Only those that reach the node: a later patch may set the real value."""
    final = {(path[-1], value) for path, value in _texts(made.config.documents) if isinstance(path[-1], str)}
    listed = {value for path, value in _texts(made.config.documents) if isinstance(path[-1], int)}
    for patch in snapshot.patches(made.node):
        for path, written in _texts(patch.document.value):
            secret = patch.document.secrets.get(path)
            value = clear.get(secret.file, {}).get(secret) if secret else written
            if not is_placeholder(path, value) or not ((path[-1], written) in final or written in listed):
                continue
            message = (
                f"{to_dotted(path)} holds a variable that nothing fills in, so Talos gets that very text"
            )
            credential, (file, line) = is_credential(path, str(value)), patch.place(path)
            yield Finding(
                rule="placeholder",
                severity="error" if credential else "warning",
                message=f"{message} as the credential" if credential else message,
                file=file,
                line=line,
                path=to_pointer(path),
                fix="put the real value into an encrypted patch, such as talos.sops.yaml"
                if credential
                else "write the value, or use a template: `{{ node.vars.NAME }}` in talos.yaml.j2",
            )


def _texts(value: Any) -> Iterator[tuple[Any, str]]:
    return ((path, leaf) for path, leaf in leaves(value) if isinstance(leaf, str))
