"""What an app may contain, judged from its files without a render. In doubt, the answer is yes."""

import contextlib
import gzip
import json
import os
import re
import zlib
from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError, TalosmithError
from talosmith.model.paths import items_at, lookup
from talosmith.programs import git
from talosmith.programs.sources import Sources
from talosmith.snapshot.argo.apps import AppSpec
from talosmith.snapshot.argo.kustomization import NAMES
from talosmith.snapshot.argo.reader import Reading, Setting
from talosmith.snapshot.argo.sources import trace_app

SIGNS_OF_APPS = re.compile(
    r"""kind["']?:\s*["']?Application(Set)?\b|repoURL|argoproj\.io/secret-type|argocd-cmd-params-cm"""
)
"""Applications, values from which a chart makes them, and what their generators read."""
_API_GROUP = re.compile(rb"""["`]([a-z0-9-]+(?:\.[a-z0-9-]+)+)/[v%]""")


class Outline:
    def __init__(self, wanted: AppSpec, setting: Setting) -> None:
        self._wanted, self._setting = wanted, setting

    @cached_property
    def inputs(self) -> frozenset[str]:
        """Asking also tells the tree that they are used."""
        return frozenset(trace_app(self._wanted, self._setting).paths)

    @property
    def plugin_flags(self) -> list[str | None]:
        """They decide the result too, and stand in no file of the app's own."""
        return list(map(self._setting.plugins.build_flags, self._wanted.sources.values()))

    @cached_property
    def files(self) -> set[str]:
        """Those that exist. Of a folder of plain files, `inputs` names each one that is read."""
        root = self._setting.tree.root
        has_plugin = any(lookup(source, "plugin") is not None for source in self._wanted.sources.values())

        def counts(folder: str) -> bool:
            signs = (root / folder / name for name in (*NAMES, "Chart.yaml", ".argocd-source.yaml"))
            return has_plugin or any(map(os.path.isfile, signs))

        files = {path for path in self.inputs if os.path.isfile(root / path)}  # noqa: PTH113
        return set(map(self._setting.tree.real, files)) | git.real_files(
            root, filter(counts, self.inputs - files)
        )

    @property
    def may_hold_apps(self) -> bool:
        """A chart that is not downloaded is judged by its values, since fetching every chart takes long."""
        at_hand = Sources(self._setting.sources.vendor, offline=True)
        return bool(SIGNS_OF_APPS.search(self._text)) or any(map(_has_apps, self._unpacked(at_hand)))

    @property
    def may_hold_settings(self) -> bool:
        """Argo CD's own, by name or as part of its chart or its install.yaml."""
        names = (str(chart[1]) for chart in self._charts())
        return bool(re.search(r"argocd-cm\b|argo-cd", " ".join([self._text, *names])))

    @property
    def may_hide_apps(self) -> bool:
        """In what has to be downloaded."""
        if self._has_url or any(map(_has_apps, self._contents())):
            return True
        return None in self._archives(self._setting.sources)

    @cached_property
    def asked_groups(self) -> set[str]:
        """The API groups that its charts may ask the cluster about."""
        contents = self._contents() if self.mentions("APIVersions") else ()
        return {group.decode() for content in contents for group in _API_GROUP.findall(content)}

    def may_define(self, groups: Collection[str]) -> bool:
        if self._has_url:
            return True
        return self._has_crds and self.mentions(*groups)

    def mentions(self, *words: str) -> bool:
        return any(word.encode() in content for content in self._contents() for word in words)

    @cached_property
    def _has_crds(self) -> bool:
        return self.mentions("CustomResourceDefinition")

    @cached_property
    def _text(self) -> str:
        """All that the user wrote for it."""
        options = [
            lookup(source, key) for source in self._wanted.sources.values() for key in ("helm", "kustomize")
        ]
        return "\n".join([json.dumps(options, default=str), *map(self._read, self.files)])

    def _contents(self) -> Iterator[bytes]:
        """Its text and its charts. Unpacked charts are large and quick to make, so they are not kept."""
        yield self._text.encode()
        yield from self._unpacked(self._setting.sources)

    @cached_property
    def _documents(self) -> list[Any]:
        """Its kustomizations and the descriptions of its charts."""
        found = []
        for path in self.files:
            if path.endswith((*NAMES, "Chart.yaml", "Chart.lock")):
                with contextlib.suppress(InputError):  # reading the app says so
                    found.append(yaml.load(self._read(path), path))
        return found

    @property
    def _has_url(self) -> bool:
        keys = ("resources", "bases", "components")
        entries = (entry for document in self._documents for key in keys for entry in items_at(document, key))
        return any(re.search(r":|^github\.com/", str(entry)) for entry in entries)

    def _charts(self) -> Iterator[tuple[Any, ...]]:
        for source in self._wanted.sources.values():
            address, name = str(lookup(source, "repoURL")), lookup(source, "chart")
            if not name and address.startswith("oci://"):
                address, _, name = address.rstrip("/").rpartition("/")
            if name:
                yield address, name, lookup(source, "targetRevision")
        for document in self._documents:
            for entry in (*items_at(document, "helmCharts"), *items_at(document, "dependencies")):
                address = lookup(entry, "repo") or lookup(entry, "repository")
                if address and not str(address).startswith("file://"):
                    yield address, lookup(entry, "name"), lookup(entry, "version")

    def _archives(self, sources: Sources) -> Iterator[bytes | None]:
        """None for one that cannot be had."""
        reading = Reading(self._wanted, replace(self._setting, sources=sources))
        for chart in self._charts():
            try:
                yield reading.archive(*chart)[1].read_bytes()
            except TalosmithError:
                yield None

    def _unpacked(self, sources: Sources) -> Iterator[bytes]:
        return map(_unzipped, filter(None, self._archives(sources)))

    def _read(self, path: str) -> str:
        try:
            return _unzipped((self._setting.tree.root / path).read_bytes()).decode("utf-8", "replace")
        except OSError:
            return ""


def _has_apps(chart: bytes) -> bool:
    return b"\nkind: Application" in chart or b"\0kind: Application" in chart


def _unzipped(data: bytes) -> bytes:
    """An archive's files stand in it one after another."""
    with contextlib.suppress(OSError, EOFError, zlib.error):
        data = gzip.decompress(data)
    return data
