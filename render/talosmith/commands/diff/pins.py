"""Changes to the cluster as a whole: its versions and its secrets bundle."""

import re
from collections.abc import Iterator

from talosmith.commands.diff.secrets import new_ciphertexts, says_the_same, secrets_of
from talosmith.model.errors import InputError
from talosmith.model.findings import Finding, Severity, some
from talosmith.model.lock import Lock
from talosmith.model.pins import KUBERNETES, TALOS, Pin
from talosmith.model.versions import Version, spell
from talosmith.repo.layout import BUNDLE_FILE, CA_FILE
from talosmith.repo.repository import Repository

_NAMES = {TALOS: "Talos", KUBERNETES: "Kubernetes"}


def pin_changes(base: Repository | None, head: Repository) -> Iterator[Finding]:
    """Notes for the pins, and warnings or errors for their dangers."""
    old, new = _pins(base), _pins(head)
    for name in new | old:
        if name not in old or name not in new:
            pin = new.get(name) or old[name]
            yield _about(pin, "pin-changed", f"{name} {pin.version}: {'added' if name in new else 'removed'}")
        elif (before := old[name].version).removeprefix("v") != (after := new[name].version).removeprefix(
            "v"
        ):
            yield _about(new[name], "pin-changed", f"{name}: {before} -> {after}")
            if name not in _NAMES.values() and is_downgrade(before, after):  # the plan has theirs
                message = f"{name} is downgraded from {before} to {after}"
                yield _about(new[name], "downgrade", message, "warning")
    if base is None:
        return
    for name in sorted(head.releases.keys() & base.releases.keys()):
        release = head.releases[name]
        if (was := base.releases[name].source) != release.source:
            file, line = (
                (release.pin.file, release.pin.line)
                if release.pin
                else head.cluster_file.place(("charts", name, "path"))
            )
            message = f"source of the chart {name}: {was} -> {release.source}"
            yield Finding(rule="pin-changed", severity="note", message=message, file=file, line=line)
    if base.config_version != head.config_version:
        message = f"configVersion: {spell(base.config_version)} -> {spell(head.config_version)}"
        file, _ = head.cluster_file.place(("configVersion",))
        yield Finding(rule="pin-changed", severity="note", message=message, file=file)
    if (base.talos, base.kubernetes, base.config_version) != (
        head.talos,
        head.kubernetes,
        head.config_version,
    ):
        try:
            for warning in head.check_versions():
                yield _about(head.pins[TALOS], warning.rule, warning.message, "warning")
        except InputError as error:
            yield Finding.from_error("unsupported-version", error)


def is_downgrade(before: str, after: str) -> bool:
    # Commit hashes have no order.
    first, second = (
        Version.parse(re.sub(r"(?<=[-.])g?(?=\d*[a-f])[0-9a-f]{7,40}\b", "g", v)) for v in (before, after)
    )
    return bool(first and second and second < first)


def lock_changes(base: Lock | None, head: Lock | None) -> Iterator[Finding]:
    if base and not head:
        message = "the lock is removed, so no chart or external manifest is verified any more"
        yield Finding(rule="lock-changed", severity="warning", message=message, file=base.file)
    elif base and head:
        for name, digest in head.digests.items():
            if base.digests.get(name, digest) != digest:
                yield Finding(
                    rule="lock-changed",
                    severity="warning",
                    message=f"the {name} has different content under the same version, "
                    "and that content was not compared",
                    file=head.file,
                    line=head.lines[name],
                    fix="find out why it was published again; `talosmith drift` compares it with the cluster",
                    detail=f"- {base.digests[name]}\n+ {digest}",
                )


def bundle_changes(
    base: Repository, head: Repository, certificates: tuple[str, str], *, opened: bool
) -> Iterator[Finding]:
    """`certificates` is each side's apiserver-ca.crt, or empty. `opened` is whether the key compared them."""
    old, new = base.layout.bundle, head.layout.bundle
    old_ca, new_ca = ("".join(each.split()) for each in certificates)
    other_ca = bool(old_ca and new_ca and old_ca != new_ca)
    if says_the_same(old, new):  # as after `sops updatekeys`, which keeps the values' ciphertext
        if other_ca:
            message = "this certificate changed and the secrets bundle did not, so one of them is wrong"
            yield Finding(rule="secrets-bundle", severity="warning", message=message, file=CA_FILE)
        return
    before = secrets_of(old)
    changed = new_ciphertexts(before, secrets_of(new))
    lengths = {each.path: each.length for each in before}
    severity: Severity = "error"
    if old is None:
        severity, message = "warning", "is new; it must be the one that the nodes were installed with"
    elif new is None:
        message = "is removed, and a new one would make this a different cluster"
    elif opened:
        message = (
            f"changed in {some([str(value) for value in changed], 'value')}, "
            "which makes this a different cluster"
        )
    elif 0 < len(changed) < len(before):
        names = some([str(each) for each in changed], "value")
        message = f"is changed or re-encrypted in {names}; with other keys this is a different cluster"
    elif other_ca or any(each.length != lengths[each.path] for each in changed):
        clue = "apiserver-ca.crt changed too" if other_ca else "its values have different lengths"
        message = f"changed, which makes this a different cluster: it was not only re-encrypted, since {clue}"
    else:
        severity = "warning"
        message = "is changed or re-encrypted: this is a different cluster unless it was only re-encrypted"
        if old_ca and new_ca:
            message += " (apiserver-ca.crt is the same, which suggests that it was)"
    fix = "restore it from git, unless `diff` finds no change when the age key is available" if old else None
    fix = "restore it from git" if opened else fix
    file = new.path if new else BUNDLE_FILE
    yield Finding(
        rule="secrets-bundle", severity=severity, message=f"the secrets bundle {message}", file=file, fix=fix
    )


def _pins(repository: Repository | None) -> dict[str, Pin]:
    if repository is None:
        return {}
    charts = {f"chart {name}": each.pin for name, each in repository.releases.items() if each.pin}
    return {_NAMES.get(name, name): pin for name, pin in repository.pins.items()} | charts


def _about(pin: Pin, rule: str, message: str, severity: Severity = "note") -> Finding:
    return Finding(rule=rule, severity=severity, message=message, file=pin.file, line=pin.line)
