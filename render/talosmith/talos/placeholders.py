"""Text in a patch that another tool would have filled in. Talos takes it as it is written."""

import re
from typing import Any

from talosmith.model.paths import FieldPath

# Talos itself fills these few in, in the address of a config.
_FILLED = "uuid|serial|mac|hostname|code"
_PLACEHOLDER = re.compile(
    rf"\$\{{(?!(?:{_FILLED})\}})[A-Za-z_]\w*(?::?[-=?+][^}}]*)?\}}"  # envsubst and talhelper
    r"|(?:^|=)\$[A-Z_][A-Z0-9_]+$"
    r"|\{\{-? *\.?[A-Za-z_][^{}]*\}\}"  # Go's templates and Jinja
    r"|^(?:ref\+\w+|op)://"  # vals and 1Password
)
# A file, a manifest, a static Pod or udev rules: whatever reads them may have variables of its own.
_TEXTS = {"content", "contents", "manifest", "pod", "pods", "rules"}
_FREE_NAMES = {"annotations", "labels", "nodeAnnotations", "nodeLabels", "nodeTaints", "taints"}
_CREDENTIAL = re.compile(
    r".*(secret|token|passphrase|password|(auth|private|preshared)_?key)|auth|authorization", re.IGNORECASE
)


def is_placeholder(path: FieldPath, value: Any) -> bool:
    return isinstance(value, str) and not _TEXTS.intersection(path) and bool(_PLACEHOLDER.search(value))


def is_credential(path: FieldPath, value: str) -> bool:
    name = value.partition("=")[0] if path[-2:-1] == ("environment",) else str(path[-1])
    return bool(_CREDENTIAL.fullmatch(name)) and not _FREE_NAMES.intersection(path)
