"""Summarising changed objects for a reviewer: images come first, and a repeated change is listed once."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from talosmith.compare.describe import Words
from talosmith.compare.fields import Change
from talosmith.compare.mask import spell
from talosmith.compare.objects import MaskedChange
from talosmith.model.findings import Finding, count, some
from talosmith.model.objects import CRD, ObjectId
from talosmith.model.paths import ABSENT, to_pointer
from talosmith.model.workloads import split_image

_VERSION_LABELS = ("helm.sh/chart", "chart", "app.kubernetes.io/version")
_CHECKSUM = re.compile(r"[0-9a-f]{32,128}")
_MANY = 3
_LONGEST_WORD = 80


@dataclass
class Folded:
    images: list[Finding] = field(default_factory=list)
    presence: list[Finding] = field(default_factory=list)
    fields: list[Finding] = field(default_factory=list)
    repeated: list[Finding] = field(default_factory=list)

    def extend(self, other: "Folded") -> None:
        for part, findings in vars(self).items():
            findings.extend(getattr(other, part))


def fold(objects: Sequence[MaskedChange], *, full: bool = False) -> Folded:
    """With `full`, every field of every object is a finding of its own."""
    folded = Folded()
    images: dict[str, list[Finding]] = {}
    alike: dict[tuple[str, str | None, bool], list[Finding]] = {}
    for each in objects:
        if not each.change.changes:
            verb = "added" if each.change.after else "removed"
            doubt = " (its name is random, or depends on a secret)" if each.is_unknown else ""
            folded.presence.append(each.finding(f"object-{verb}", verb + doubt))
        elif each.change.id.kind == CRD and not full:
            text = _crd_summary(each)
            alike.setdefault((text, None, False), []).append(each.finding("object-changed", text))
        else:
            for change, words in _fields(each, full):
                if _is_image(change) and not each.hides(change):
                    text = str(words) if full else _image_words(change.before, change.after)
                    found = each.finding("image-changed", text, path=words.path)
                    images.setdefault(text, []).append(found)
                    continue
                if not full and _is_checksum(change) and not each.hides(change):
                    words = replace(words, text="changed")
                # A label reads the same on an object and on its Pods.
                is_label = change.path[-2:-1] == ("labels",) and not each.hides(change)
                text = f"label {change.path[-1]}: {words.text}" if is_label else str(words)
                key = (text, words.detail, is_label and change.path[-1] in _VERSION_LABELS)
                found = each.finding("object-changed", str(words), path=words.path, detail=words.detail)
                alike.setdefault(key, []).append(found)
    for text, findings in images.items():
        folded.images += findings if full else [_once(text, findings)]
    for (text, _, is_version), findings in alike.items():
        if not full and (is_version or len({each.object for each in findings}) >= _MANY):
            folded.repeated.append(_once(text, findings))
        else:
            folded.fields += dict.fromkeys(findings)
    places: dict[ObjectId | None, int] = {each.id: index for index, each in enumerate(objects)}
    folded.fields.sort(key=lambda finding: places.get(finding.object, 0))
    return folded


def _fields(each: MaskedChange, full: bool) -> Iterator[tuple[Change, Words]]:
    """Words that come and go in one list, such as a rule's resources, are one entry."""
    lists: dict[tuple[str, ...], list[Change]] = {}
    for change in each.fields:
        in_list = change.steps[-1].startswith("[") and not change.reordered
        values = [value for value in (change.before, change.after) if value is not ABSENT]
        if not full and in_list and not each.hides(change) and all(map(_is_word, values)):
            lists.setdefault(change.steps[:-1], []).append(change)
        else:
            yield change, each.words(change, full=full)
    for steps, items in lists.items():
        sides = (("added", [item.after for item in items]), ("removed", [item.before for item in items]))
        spelled = ((verb, [spell(v) for v in values if v is not ABSENT]) for verb, values in sides)
        text = "; ".join(f"{verb} {', '.join(values)}" for verb, values in spelled if values)
        yield items[0], Words("".join(steps).removeprefix("."), text, to_pointer(items[0].path[:-1]))


def _is_word(value: object) -> bool:
    return isinstance(value, str) and len(value) <= _LONGEST_WORD and "\n" not in value


def _once(text: str, findings: list[Finding]) -> Finding:
    ids: list[ObjectId] = list(dict.fromkeys(each.object for each in findings if each.object))
    if len(ids) == 1:
        return replace(findings[0], message=text)
    where = some([f"{id.kind}/{id.name}" for id in ids], "object")
    return replace(findings[0], message=f"{text} in {where}", object=None, path=None, line=None)


def _is_image(change: Change) -> bool:
    return change.path[-1:] == ("image",) and isinstance(change.before, str) and isinstance(change.after, str)


def _is_checksum(change: Change) -> bool:
    values = (change.before, change.after)
    return "annotations" in change.path and all(_CHECKSUM.fullmatch(str(each)) for each in values)


def _image_words(before: str, after: str) -> str:
    (old, old_tag), (new, new_tag) = split_image(before), split_image(after)
    if (old, old_tag) == (new, new_tag):
        # Values that set both `tag` and `digest` can give an image two.
        digests = ([digest[:19] for digest in image.split("@")[1:]] for image in (before, after))
        old_digest, new_digest = ("@".join(short) or "no digest" for short in digests)
        return f"{after.partition('@')[0]}: {old_digest} -> {new_digest}"
    if old != new:
        return f"{before.partition('@')[0]} -> {after.partition('@')[0]}"
    # A tag may end in a whole commit hash.
    old_tag, new_tag = (re.sub(r"([0-9a-f]{7})[0-9a-f]{33}$", r"\1...", tag) for tag in (old_tag, new_tag))
    return f"{new}: {old_tag or 'no tag'} -> {new_tag or 'no tag'}"


def _crd_summary(crd: MaskedChange) -> str:
    parts = []
    schema: Counter[str] = Counter()
    for change in crd.fields:
        verb = "added" if change.before is ABSENT else "removed" if change.after is ABSENT else "changed"
        if "openAPIV3Schema" in change.path:
            is_prose = change.path[-1] == "description" and change.path[-2] != "properties"
            schema["description/changed" if is_prose else f"schema field/{verb}"] += 1
        elif change.path[:2] == ("spec", "versions") and len(change.path) == 3 and not crd.hides(change):
            parts.append(f"version {change.steps[2].strip('[]')} {verb}")
        else:
            parts.append(str(crd.words(change)))
    for key, number in sorted(schema.items(), reverse=True):
        noun, _, verb = key.partition("/")
        parts.append(f"{count(number, noun)} {verb}")
    return "; ".join(parts)
