"""Explaining a failure that involves secrets, without showing any of them.

helm and talosctl quote their input, also encoded or cut short, so no filter can clean their
messages. Instead the step is run again with stand-ins, and that message is shown.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from talosmith.model.cluster import StandInRule
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import InputError, RejectedError, StandInError, TalosmithError
from talosmith.model.paths import to_pointer
from talosmith.repo.files import SourceFile
from talosmith.repo.roles import is_talos_patch
from talosmith.snapshot.secrets import Secrets, StandIns

_T = TypeVar("_T")
_MOST_TRIES = 25
_QUOTED = 7  # talosctl cuts a value off after so many characters


def guarded(
    step: Callable[[Secrets], _T], secrets: Secrets, files: Sequence[SourceFile], rules: Sequence[StandInRule]
) -> _T:
    """`step(secrets)`, whose errors are safe to show. `files` are those that it opens."""
    used = {key: value for file in files if file.is_sops for key, value in secrets.open(file).secrets.items()}
    try:
        return step(secrets)
    except InputError as error:
        if not used:
            raise
        failure = error
    # Raised outside the handler, so that the first error is not even kept as its context.
    if secrets.keyless:
        raise _keyless(failure, step, secrets, used, rules)
    raise _with_key(failure, step, used, rules)


def _failure(step: Callable[[Secrets], Any], secrets: Secrets) -> TalosmithError | None:
    try:
        step(secrets)
    except (InputError, StandInError) as error:
        return error
    return None


def _with_key(
    failure: InputError,
    step: Callable[[Secrets], Any],
    used: Mapping[EncryptedValue, Any],
    rules: Sequence[StandInRule],
) -> TalosmithError:
    stand_ins = StandIns(rules)
    if safe := _failure(step, stand_ins):
        if safe.message == failure.message:
            return failure
        message = f"with stand-ins in place of the secrets: {stand_ins.scrub(safe.message)}"
        if named := [key for key in used if _names_key(safe.message, key)]:
            message += f"\nThe real value of {_names(named)} may fail in another way."
        return InputError(message, file=safe.file, line=safe.line, fix=safe.fix)
    tries = list(used.items())[:_MOST_TRIES]
    culprits = [key for key, value in tries if _failure(step, StandIns(rules, known={key: value}))] or list(
        used
    )
    template = re.search(r"[\w./-]+/templates/[\w./-]+\.(yaml|yml|tpl|txt)(:\d+)?", failure.message)
    where = f" at {template[0]}" if template else ""
    return InputError(
        f"the secret value of {_names(culprits)} makes the render fail{where}; "
        "the message is withheld, since it may quote that value",
        file=culprits[0].file,
        line=failure.line if failure.file == culprits[0].file else None,
        fix=f"check the value's form with `sops edit {culprits[0].file}`",
    )


def _keyless(
    failure: InputError,
    step: Callable[[Secrets], Any],
    secrets: Secrets,
    used: Mapping[EncryptedValue, Any],
    rules: Sequence[StandInRule],
) -> TalosmithError:
    suspects = [key for key, value in used.items() if _quotes(failure.message, key, value)]
    if not suspects and isinstance(failure, RejectedError):
        # A program may refuse a value without naming it, and then there is no telling.
        suspects = [key for key in used if key in failure.secrets]
    elif not suspects:
        other = _failure(step, StandIns(rules, variant=1))
        suspects = [] if other and other.message == failure.message else list(used)
    if not suspects:
        return failure
    return StandInError(
        f"{secrets.scrub(failure.message)}\nThe stand-in for {_names(suspects)} may be the cause.",
        file=failure.file or suspects[0].file,
        line=failure.line,
        fix=_way_out(suspects),
    )


def _way_out(suspects: Sequence[EncryptedValue]) -> str:
    if any(each.path in (("kind",), ("version",)) for each in suspects if is_talos_patch(each.file)):
        return "encrypt the file again, with an `encrypted_regex` in .sops.yaml that covers only its secrets"
    entry = f"{{file: {suspects[0].file}, path: {to_pointer(suspects[0].path)}, value: ...}}"
    return (
        "if it renders with the age key, declare a format or a value for the stand-in under `standIns` "
        f"in cluster.yaml: `{entry}`"
    )


def _quotes(message: str, key: EncryptedValue, value: Any) -> bool:
    text = str(value)
    cut = f"{text[:_QUOTED]}..."
    return _names_key(message, key) or (
        len(text) >= 4 and not isinstance(value, bool) and (text in message or cut in message)
    )


def _names_key(message: str, key: EncryptedValue) -> bool:
    name = key.path[-1]
    return isinstance(name, str) and bool(re.search(rf"[./]{re.escape(name)}\b(?![./]\w)", message))


def _names(keys: Sequence[EncryptedValue]) -> str:
    return " or ".join(dict.fromkeys(map(str, keys)))
