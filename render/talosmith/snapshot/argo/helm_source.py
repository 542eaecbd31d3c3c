"""A source that is a chart, in a folder or in a chart repository."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from talosmith.model import yaml
from talosmith.model.charts import missing_dependencies
from talosmith.model.errors import InputError
from talosmith.model.paths import items_at, lookup, with_value
from talosmith.programs import helm
from talosmith.snapshot.argo.apps import UnreadError
from talosmith.snapshot.argo.charts import Values, keys_of
from talosmith.snapshot.argo.options import Source, as_text, capabilities
from talosmith.snapshot.argo.reader import Reading, as_mapping, not_at_hand, values_in
from talosmith.snapshot.argo.tree import before_pattern, steps_match
from talosmith.snapshot.chart_files import chart_files

_SWITCHES = {"skipTests": "--skip-tests", "skipSchemaValidation": "--skip-schema-validation"}
_GLOB = re.compile(r"[*?\[]")


class _File(NamedTuple):
    path: str
    in_archive: bool = False


def read_chart(reading: Reading, source: Source, folder: str | None) -> None:
    """`folder` is None for a remote chart."""
    files = _Files(reading, source, folder)
    if folder:
        _read_local(reading, source, files, folder)
    elif not reading.paths_only:
        address, name = str(source.get("repoURL")), source.get("chart")
        if not name:
            address, _, name = address.rstrip("/").rpartition("/")
        title, archive = reading.archive(address, name, source.get("targetRevision"))
        files.open(archive)
        _render(reading, source, files, title, archive)


def _read_local(reading: Reading, source: Source, files: "_Files", folder: str) -> None:
    if not reading.is_file(folder, "Chart.yaml"):
        raise InputError(
            f"its `helm` options make Argo CD treat {folder} as a chart, but there is no Chart.yaml",
            fix="remove `helm` from the source, or correct its path",
        )
    chart, needed = reading.chart_folder(folder), list(_dependencies(reading, folder))
    own = [reading.values_file(folder, "values.yaml")] if reading.is_file(folder, "values.yaml") else []
    if not reading.paths_only:
        found = tuple(need if isinstance(need, Path) else reading.archive(*need)[1] for need in needed)
        file = reading.look(folder, "Chart.yaml")
        _render(reading, source, files, f"in {folder}", chart, own, dependencies=found, file=file)


def _render(
    reading: Reading,
    source: Source,
    files: "_Files",
    title: str,
    chart: Path,
    own: Sequence[Values] = (),
    **more: Any,
) -> None:
    layers = [*own, *files.values(), _inline(source)]
    # Of two with one name, the one that helm would apply last counts.
    parameters = {parameter.name: (parameter, at) for parameter, at in _parameters(source, files)}
    for parameter, at in parameters.values():
        if not helm.PARAMETER_NAME.fullmatch(parameter.name):
            raise UnreadError(
                f"talosmith cannot set helm.{at[0]}[{at[1]}]", fix="escape `,` and `=` in its name"
            )
        if keys := keys_of(parameter):
            layers.append(source.as_values(with_value({}, keys, parameter.value), "helm", *at))
    switches = [flag for option, flag in _SWITCHES.items() if source.get("helm", option)]
    reading.objects += reading.render(
        title,
        chart,
        layers,
        release=as_text(source.get("helm", "releaseName")) or None,
        namespace=as_text(source.get("helm", "namespace")) or None,
        parameters=tuple(parameter for parameter, _ in parameters.values()),
        switches=tuple(switches if source.get("helm", "skipCrds") else [*switches, "--include-crds"]),
        **capabilities(source.get("helm")),
        **more,
    )


def _inline(source: Source) -> Values:
    key = "values" if source.get("helm", "valuesObject") is None else "valuesObject"
    inline = source.get("helm", key)
    if isinstance(inline, str):
        try:
            inline = yaml.load_documents(inline, source.wanted.file)[0].value
        except InputError as error:
            raise InputError(
                f"helm.values is {error.message}", fix=f"correct its line {error.line}"
            ) from None
    return source.as_values(as_mapping(inline, f"helm.{key}", None), "helm", key)


def _parameters(source: Source, files: "_Files") -> Iterator[tuple[helm.Parameter, tuple[str, int]]]:
    """From the weakest to the strongest, each with its place below `helm`."""
    entries = enumerate(items_at(source.options, "helm", "parameters"))
    for index, entry in sorted(entries, key=lambda pair: bool(lookup(pair[1], "forceString"))):
        name, value = as_text(lookup(entry, "name")), source.expanded(lookup(entry, "value"))
        parameter = helm.Parameter(name, value, "--set-string" if lookup(entry, "forceString") else "--set")
        yield parameter, ("parameters", index)
    for index, (name, file) in enumerate(files.for_parameters):
        yield helm.Parameter(name, files.text(file), "--set-file"), ("fileParameters", index)


def _dependencies(reading: Reading, folder: str) -> Iterator[Path | tuple[str, str, str]]:
    """What `helm dependency build` would add: a folder, or a chart's address, name and version."""

    def read(name: str) -> Any:
        path, text = reading.text(folder, name) if reading.is_file(folder, name) else (name, "")
        return yaml.load(text, path)

    present = [path.name for path in (reading.setting.tree.root / folder).glob("charts/*")]
    for address, name, version in missing_dependencies(read, present):
        if address.startswith("file://"):
            yield reading.chart_folder(folder, address.removeprefix("file://"))
        else:
            yield address, name, version


class _Files:
    """Those that `valueFiles` and `fileParameters` name."""

    def __init__(self, reading: Reading, source: Source, folder: str | None) -> None:
        self._reading, self._source, self._folder = reading, source, folder
        self._tree = reading.setting.tree
        self._archive: Mapping[str, bytes] = {}
        self._for_values = [self._find(str(name)) for name in items_at(source.options, "helm", "valueFiles")]
        self.for_parameters = [
            (as_text(lookup(entry, "name")), self._find(as_text(lookup(entry, "path"))))
            for entry in items_at(source.options, "helm", "fileParameters")
        ]
        for file in (*self._for_values, *(file for _, file in self.for_parameters)):
            if not file.in_archive:
                self._tree.used.update(match.path for match in self._matches(file))

    def open(self, archive: Path) -> None:
        if any(file.in_archive for file in (*self._for_values, *(file for _, file in self.for_parameters))):
            self._archive = chart_files(archive)

    def values(self) -> Iterator[Values]:
        """A file that is named outright keeps its own place, whatever a glob matches."""
        chosen: list[_File] = []
        for file in self._for_values:
            matches = self._matches(file)
            if not matches and not self._source.get("helm", "ignoreMissingValueFiles"):
                raise self._missing(file, "create it, correct the path, or set `ignoreMissingValueFiles`")
            chosen += [match for match in matches if match == file or match not in self._for_values]
        for file in dict.fromkeys(chosen):
            if file.in_archive:
                value = values_in(file.path, self.text(file)).value
                yield self._source.as_values(value, "helm", "valueFiles")
            else:
                yield self._reading.values_file(file.path)

    def text(self, file: _File) -> str:
        """Byte for byte, since a chart may take its checksum."""
        if file not in self._matches(file):
            raise self._missing(file, "create it, or correct the path")
        data = self._archive[file.path] if file.in_archive else (self._tree.root / file.path).read_bytes()
        return data.decode(errors="replace")

    def _find(self, name: str) -> _File:
        ref, _, rest = name.partition("/")
        sources = self._source.wanted.sources.values()
        named = [other for other in sources if f"${lookup(other, 'ref')}" == ref]
        if not named and len(sources) > 1 and re.match(r"\$(?!\{|ARGOCD_)", ref):
            raise InputError(
                f"no source has `ref: {ref[1:]}`, which {name} needs", fix="add that `ref` to a source"
            )
        path = self._source.expanded(f"/{rest}" if named else name)
        if "://" in path or (named and not self._tree.is_ours(lookup(named[0], "repoURL"))):
            raise not_at_hand(name)
        if not named and not self._folder:
            return _File(posixpath.normpath(path.lstrip("/")), in_archive=True)
        parts = [self._tree.local(path)] if path.startswith("/") else [self._folder or ".", path]
        return _File(self._tree.inside(*parts))

    def _matches(self, file: _File) -> list[_File]:
        """The files that exist. A folder's own files come before those below it."""
        paths: Iterable[str]
        if file.in_archive:
            paths = self._archive
        elif _GLOB.search(file.path):
            top = self._reading.look(before_pattern(file.path))
            paths = (path for path, _ in self._tree.walk(top, hidden=True))
        else:
            paths = [file.path]

        def name(path: str) -> str:
            return path if file.in_archive else self._tree.from_top(path)

        found = (p for p in paths if p == file.path or steps_match(name(file.path), name(p), deep=True))
        return [
            _File(path, file.in_archive)
            for path in sorted(found, key=lambda path: (name(path).split("/")[:-1], name(path)))
            if file.in_archive or self._reading.is_file(path)
        ]

    def _missing(self, file: _File, fix: str) -> InputError:
        if file.in_archive:
            fix = "name a file of this repository as `$ref/path`, with a second source that has that `ref`"
        return InputError(f"the {'chart' if file.in_archive else 'repository'} has no {file.path}", fix=fix)
