"""Version pins: pairs of comment lines that Renovate bumps.

The grammar is no wider than the pattern in the shipped renovate.json, because a pin that Renovate
cannot see would go stale without a word.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from talosmith.model.errors import InputError

TALOS = "siderolabs/talos"
KUBERNETES = "kubernetes/kubernetes"

_FIELDS = ("datasource", "depName", "packageName", "registryUrl", "versioning", "extractVersion")
_SOURCE = re.compile(r"[ \t]*#[ \t]*renovate:[ \t]*(.*?)[ \t]*")
_VERSION = re.compile(r"[ \t]*#[ \t]*version:[ \t]*(.*?)(?:[ \t]+#.*)?[ \t]*")
_FIELD = re.compile(r"(\w+)=([!-~]+)")
_EXACT = re.compile(r"[0-9A-Za-z][0-9A-Za-z._+-]*")
_WILDCARD = re.compile(r"latest|v?(\d+\.)*[xX](\.[xX])*")
_BOUNDARY = re.compile(r"(---|\.\.\.|sops:)(\s.*)?")
_SCHEMATIC = re.compile(r"#[ \t]*schematic:[ \t]*[\"']?(.*?)[\"']?(?:[ \t]+#.*)?[ \t]*")


@dataclass(frozen=True)
class Pin:
    datasource: str
    name: str
    version: str
    registry_url: str | None
    package_name: str | None
    file: str
    line: int
    """The line of `# version:`."""
    document: int
    """How many documents with content end above the pin."""


def parse_pins(text: str, file: str) -> list[Pin]:
    """Every pin in a file's text, which must be the text on disk: sops moves comments."""
    lines = _lines(text)
    pins = []
    for index, document, in_header in _comments(lines):
        source = _SOURCE.fullmatch(lines[index])
        version = _VERSION.fullmatch(lines[index + 1])
        if not (source and version):
            continue  # `# renovate:` above a value belongs to some other rule of the user's
        if not in_header and _trails(lines, index):
            raise InputError(
                "this pin is at the end of a document, where sops may move or drop it",
                file=file,
                line=index + 1,
                fix="move its two lines to the top of the file",
            )
        fields = _fields(source[1], file, index + 1)
        pins.append(
            Pin(
                datasource=fields["datasource"],
                name=fields["depName"],
                version=_exact(version[1], file, index + 2),
                registry_url=fields.get("registryUrl"),
                package_name=fields.get("packageName"),
                file=file,
                line=index + 2,
                document=document,
            )
        )
    _refuse_second_version(lines, pins)
    return pins


def missing_pin(text: str, file: str, what: str, example: str) -> InputError:
    """The error for a pin that is not there, with the likeliest reason."""
    lines = _lines(text)
    for index, _, in_header in _comments(lines):
        if in_header and lines[index].lstrip("# ").startswith("ENC["):
            return InputError(
                f"the header is encrypted, so neither talosmith nor Renovate can read the pin of {what}",
                file=file,
                line=index + 1,
                fix="set `encrypted_regex` for this file in .sops.yaml, then decrypt and encrypt it again",
            )
    fix = f"start the file with these two lines:\n{example}"
    for index, _, _ in _comments(lines):
        if _SOURCE.fullmatch(lines[index]) and not _VERSION.fullmatch(lines[index + 1]):
            cause = "`# renovate:` is not directly followed by `# version:`"
        elif _VERSION.fullmatch(lines[index]) and not _SOURCE.fullmatch(lines[index - 1]):
            cause = "`# version:` does not directly follow `# renovate:`"
        else:
            continue
        return InputError(f"no pin for {what}: {cause}", file=file, line=index + 1, fix=fix)
    return InputError(f"no pin for {what}", file=file, line=1, fix=fix)


def refuse_lone_version(text: str, file: str, what: str, example: str) -> None:
    """For a file that needs no pin, since its base has one. A `# version:` in it is meant to win."""
    lines = _lines(text)
    for index, _, in_header in _comments(lines):
        if in_header and _VERSION.fullmatch(lines[index]) and not _SOURCE.fullmatch(lines[index - 1]):
            message = f"no pin for {what}: `# version:` does not directly follow `# renovate:`"
            raise InputError(message, file=file, line=index + 1, fix=f"write both lines:\n{example}")


def parse_schematic_comment(text: str, file: str) -> str | None:
    """The ID in `# schematic: <id>`, if the file has that line."""
    lines = _lines(text)
    found = None
    for index, _, _ in _comments(lines):
        if match := _SCHEMATIC.fullmatch(lines[index].lstrip()):
            if found or not re.fullmatch(r"[0-9a-f]{64}", match[1]):
                raise InputError(
                    "there is a second `# schematic:` line"
                    if found
                    else "a schematic ID is 64 hexadecimal digits",
                    file=file,
                    line=index + 1,
                    fix="keep one line, with the ID that the Image Factory gave you",
                )
            found = match[1]
    return found


def _lines(text: str) -> list[str]:
    # The extra line lets every comment look at the one below it.
    return [*text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n"), ""]


def _comments(lines: list[str]) -> Iterator[tuple[int, int, bool]]:
    """Each top-level comment: its index, its document, and whether it precedes that one's content."""
    document, in_header = 0, True
    for index, line in enumerate(lines):
        if line.startswith("#") or (in_header and line.lstrip().startswith("#")):
            yield index, document, in_header
        elif re.fullmatch(r"---(\s+#.*|\s*)", line):
            document += not in_header
            in_header = True
        elif line.strip():
            in_header = False


def _trails(lines: list[str], index: int) -> bool:
    content = next((line for line in lines[index:] if line.strip() and line.lstrip()[0] != "#"), "---")
    return bool(_BOUNDARY.fullmatch(content))


def _fields(text: str, file: str, line: int) -> dict[str, str]:
    words = [_FIELD.fullmatch(word) for word in re.split(r"[ \t]+", text)]
    fields = {word[1]: word[2] for word in words if word}
    ordered = [name for name in _FIELDS if name in fields]
    if len(fields) == len(words) and list(fields) == ordered and ordered[:2] == list(_FIELDS[:2]):
        return fields
    mended = {"datasource": "...", "depName": "..."} | {name: fields[name] for name in ordered}
    raise InputError(
        f"Renovate would not see this pin: it expects {', '.join(_FIELDS)}, once each and in that order, "
        "and needs the first two",
        file=file,
        line=line,
        fix="write `# renovate: " + " ".join(f"{name}={value}" for name, value in mended.items()) + "`",
    )


def _exact(text: str, file: str, line: int) -> str:
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        text = text[1:-1]
    if _EXACT.fullmatch(text) and not _WILDCARD.fullmatch(text):
        return text
    raise InputError(
        f"{text!r} is a range, not an exact version" if text else "the pin has no version",
        file=file,
        line=line,
        fix="pin one release, such as 1.2.3, and let Renovate bump it",
    )


def _refuse_second_version(lines: list[str], pins: list[Pin]) -> None:
    for pin in pins:
        if _VERSION.fullmatch(lines[pin.line]):
            raise InputError(
                f"this is a second version for {pin.name}; the first is on line {pin.line}",
                file=pin.file,
                line=pin.line + 1,
                fix="keep one",
            )


def doubled(what: str, first: Pin, second: Pin) -> InputError:
    return InputError(
        f"this is a second pin for {what}; the first is at {first.file}:{first.line}",
        file=second.file,
        line=second.line,
        fix="keep one",
    )
