"""Manifest URLs as entries of `externalManifests`, with their versions taken from pins and charts."""

import re
from collections.abc import Iterable, Mapping

from talosmith.model import pins
from talosmith.model.charts import Chart

_GITHUB = re.compile(r"https://(?:raw\.githubusercontent|github)\.com/([\w.-]+/[\w.-]+)/", re.ASCII)
_VERSION = re.compile(r"(?<=/)v?\d+\.\d+\.\d+(?:-(?:alpha|beta|rc)[.\d]*)?(?=/)")
_PLAIN = re.compile(r"https?://[^\s/@?#{}]+(/[^\s?#{}]*)?")


def is_public(url: str) -> bool:
    """Whether it may be in plain text. A login or a query may be a credential."""
    return bool(_PLAIN.fullmatch(url))


def shown(url: str) -> str:
    """Without a login or a query."""
    return re.sub(
        r"[?#].*", "?(masked)", re.sub(r"(?<=://).*@", "(masked)@", url, flags=re.DOTALL), flags=re.DOTALL
    )


def external_manifests(
    urls: Iterable[str], pinned: Mapping[str, str], charts: Mapping[str, Chart], *, may_pin: bool
) -> tuple[dict[str, str], dict[str, str]]:
    """The entries, and the pins that they need besides those already `pinned`."""
    entries: dict[str, str] = {}
    new: dict[str, str] = {}
    for url in dict.fromkeys(urls):
        project = match[1] if (match := _GITHUB.match(url)) else None
        template = url
        if version := _VERSION.search(url):
            source = _known_source(url, version[0], project, pinned, charts)
            free = may_pin and project and project not in pinned
            if not source and free and new.setdefault(str(project), version[0]) == version[0]:
                source = f"{{{{ pins['{project}'] }}}}"
            if source:
                template = re.sub(rf"(?<![\w.]){re.escape(version[0])}(?!\.?\d)", source, url)
        entries[_name(url, project, entries)] = template
    return entries, new


def _known_source(
    url: str, version: str, project: str | None, pinned: Mapping[str, str], charts: Mapping[str, Chart]
) -> str | None:
    def spelled(expression: str, value: str) -> str:
        return "v" * (version[0] == "v" and value[0] != "v") + f"{{{{ {expression} }}}}"

    for name, value in pinned.items():
        equal = version in (value, f"v{value}") and _names(url, name.rpartition("/")[2])
        # Git may be ahead of the cluster: the project's own pin counts even where it differs.
        if equal or (name == project and name not in (pins.TALOS, pins.KUBERNETES)):
            return spelled(f"pins['{name}']", value)
    for name, chart in charts.items():
        if version in (chart.app_version, f"v{chart.app_version}") and _names(url, name, chart.ref.name):
            return spelled(f"charts['{name}'].appVersion", chart.app_version)
    return None


def _names(url: str, *names: str) -> bool:
    """An equal version alone may be chance."""
    return any(name.replace("-", "").lower() in url.replace("-", "").lower() for name in names)


def _name(url: str, project: str | None, taken: Mapping[str, str]) -> str:
    file = re.sub(r"\.(ya?ml|json)$", "", url.rstrip("/").rpartition("/")[2].lower())
    prefix = project.partition("/")[2].lower() if project else ""
    name = re.sub(r"[^a-z0-9]+", "-", file if file.startswith(prefix) else f"{prefix}-{file}")
    name = name[:100].strip("-") or "manifest"
    numbered = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(each for each in numbered if each not in taken)
