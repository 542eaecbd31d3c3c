"""Stray files below bootstrap/, and the names under which they would be rendered."""

import difflib
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from talosmith.model import encrypted, yaml
from talosmith.model.errors import InputError
from talosmith.model.paths import lookup
from talosmith.repo.files import SourceFile

_NOTE_OR_SCRIPT = re.compile(
    r".*\.(md|markdown|rst|adoc|org|txt|pdf|png|jpe?g|svg|drawio"
    r"|pyc?|(ba|z)?sh|fish|ps1|bat|rb|pl|js|ts|go|mk|just)"
    r"|readme.*|license.*|notes?|todo|changelog|codeowners|makefile|justfile",
    re.IGNORECASE,
)
_ENDINGS = re.compile(r"(\.(sops|enc))?\.(ya?ml|yam|ymal|json|j2|jinja2?|tm?pl)\b.*|\.sops$", re.IGNORECASE)
_TEMPLATE = re.compile(r"\.(j2|jinja2?|tm?pl)\b", re.IGNORECASE)
_CHART_PIN = re.compile(
    r"^# *renovate: *datasource=(?:helm|docker) +depName=(?:\S+/)?(\S+).*\n# *version:", re.MULTILINE
)
_PATCH = re.compile(r"^(machine|cluster):|^apiVersion: v1alpha1$", re.MULTILINE)
_ENCRYPTED = re.compile(r"^sops:$", re.MULTILINE)


@dataclass(frozen=True)
class Stray:
    path: str
    """From the cluster's folder."""
    stem: str | None
    """That of the role which it seems meant for."""
    fix: str
    pinned: bool
    """Whether it pins a chart, which the render therefore lacks."""

    @property
    def chart(self) -> str | None:
        return self.stem.removesuffix("-values") if self.stem and self.stem.endswith("-values") else None


def is_note_or_script(file: SourceFile) -> bool:
    """Notepad saves `x.yaml` as `x.yaml.txt`, which is neither."""
    is_data = re.search(r"\.ya?ml(\.txt)?$", file.name, re.IGNORECASE)
    return file.text.startswith("#!") or bool(_NOTE_OR_SCRIPT.fullmatch(file.name) and not is_data)


def is_misnamed(file: SourceFile, stems: Collection[str]) -> bool:
    """Whether a file that its name makes manifests seems meant for a chart, or for one of `stems`."""
    by_name, has_pin = _meant_stem(file.name, stems), _CHART_PIN.search(file.text)
    if not (by_name or has_pin):
        return False
    return _first_document(file) is None or holds_settings(file) or bool(by_name and has_pin)


def holds_settings(file: SourceFile) -> bool:
    """As opposed to Kubernetes objects, or nothing."""
    first = _first_document(file)
    return bool(first) and not (lookup(first, "metadata") or (lookup(first, "kind") and "items" in first))


def holds_objects(file: SourceFile) -> bool:
    first = _first_document(file)
    return bool(lookup(first, "apiVersion") and lookup(first, "kind")) and not holds_settings(file)


def is_schematic(file: SourceFile) -> bool:
    first = _first_document(file)
    return isinstance(first, dict) and bool(first) and first.keys() <= {"customization", "overlay"}


def stray(
    file: SourceFile, folder: str, stems: Collection[str], charts: Collection[str], taken: Collection[str]
) -> Stray:
    """`charts` are those that lack a file, and `taken` the names of the files in `folder` itself."""
    inside = file.path.removeprefix(f"{folder}/")
    pin = _CHART_PIN.search(file.text)
    stem = _meant_stem(inside, stems, pin)
    suffix = ".sops.yaml" if _ENCRYPTED.search(file.text) else ".yaml"
    if stem and stem.endswith("-values"):
        stem = next((f"{chart}-values" for chart in charts if f"-{chart}-" in f"-{stem}"), stem)
    if stem and _TEMPLATE.search(file.name):
        suffix = ".yaml.j2"
    better = (stem or _ENDINGS.sub("", file.name)) + suffix
    if not stem and _PATCH.search(file.text):
        template = ".j2" if _TEMPLATE.search(file.name) else ""
        layer = inside.rpartition("/")[0] if re.match(r"talos[^/]*\.d/", inside) else "talos.d"
        fix = f"move it to {folder}/{layer}/{better}{template}, or to the folder of a role, a group or a node"
    elif not stem and (not _ENDINGS.search(file.name) or holds_settings(file)):
        fix = f"move it out of {folder}/"
    elif rival := next((name for name in taken if name != inside and _role(name) == _role(better)), None):
        stem, fix = None, f"merge it into {folder}/{rival}"
    else:
        fix = f"rename it to {folder}/{better}"
    return Stray(
        file.path, stem, f"{fix}; to leave it out, add {inside} to `skip` in cluster.yaml", bool(pin)
    )


def _meant_stem(path: str, stems: Collection[str], pin: re.Match[str] | None = None) -> str | None:
    *folders, name = path.split("/")
    words = re.findall(r"[a-z0-9]+", _ENDINGS.sub("", name).lower())
    spelt = {re.sub(r"[^a-z0-9]", "", stem.lower()): stem for stem in stems}
    # A node's name has to match exactly, since cp1 is as close to cp2 as to a typo.
    exact = ("".join(words), "".join(words).replace("talos", "talosnode", 1))
    near = difflib.get_close_matches(
        exact[0], [key for key in spelt if not re.match("talos(node|group)", key)], 1, 0.85
    )
    if known := next((spelt[key] for key in (*exact, *near) if key in spelt), None):
        return known
    rest = [word for word in words if not difflib.get_close_matches(word, ["values"], 1, 0.8)]
    if rest == words and not pin:
        return None
    chart = "-".join(rest) or (pin[1] if pin else folders[-1] if folders else "<name>")
    return f"{chart}-values"


def _first_document(file: SourceFile) -> Any:
    """The first with content. Broken YAML gives `{}`, and is left for the render to explain."""
    try:
        return next(filter(None, map(encrypted.content, yaml.load_documents(file.text, file.path))), None)
    except InputError:
        return {}


def _role(name: str) -> str:
    """The same for the names of which only one may exist."""
    return re.sub(r"(\.sops)?\.ya?ml", ".yaml", name)
