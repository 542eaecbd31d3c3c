"""An ApplicationSet's generators, as in Argo CD's applicationset/generators."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import InputError
from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, leaves, lookup, merged
from talosmith.model.scalars import as_key
from talosmith.model.selectors import selects
from talosmith.model.urls import without_login
from talosmith.repo.files import read_file
from talosmith.snapshot.argo.apps import UnreadError
from talosmith.snapshot.argo.clusters import Cluster, clusters_in
from talosmith.snapshot.argo.placeholders import Language, Parameters, normalize, placeholders_in
from talosmith.snapshot.argo.settings import sets_new_globbing
from talosmith.snapshot.argo.tree import Tree, before_pattern, steps_match

_SHA = "5a3b1e0" + "0" * 33
PULL_REQUEST = {
    "number": "9999",
    "title": "A sample",
    "author": "sample-author",
    **dict.fromkeys(("branch", "branch_slug"), "sample-branch"),
    **dict.fromkeys(("target_branch", "target_branch_slug"), "main"),
    "head_sha": _SHA,
    "head_short_sha": _SHA[:8],
    "head_short_sha_7": _SHA[:7],
}
_ADD_SECRET = "keep the cluster's Secret in git, with only its `config` encrypted"


def kind_of(generator: Any) -> tuple[str, dict[str, Any]]:
    """Its kind and its options."""
    kinds = [key for key in generator if key != "selector"] if isinstance(generator, dict) else []
    if len(kinds) != 1:
        raise UnreadError(
            "talosmith follows only generators that have exactly one type, such as `git` or `list`"
        )
    options = generator[kinds[0]]
    return kinds[0], options if isinstance(options, dict) else {}


class Generators:
    """Those of one ApplicationSet."""

    def __init__(self, spec: Any, tree: Tree, known: Callable[[], Iterable[KubeObject]]) -> None:
        self._spec, self._tree, self._known = spec, tree, known
        strict = "missingkey=error" in items_at(spec, "goTemplateOptions")
        self.language = Language(lookup(spec, "goTemplate") is True, strict)
        self.folders: set[str] = set()
        """Those that a git generator has found."""
        self.passed_over: list[UnreadError] = []
        """About single clusters, where the others were followed."""

    @cached_property
    def clusters(self) -> list[Cluster]:
        return clusters_in(self._known(), self._tree.root)

    def parameters(self, generator: Any) -> list[Parameters]:
        return self._for_each(generator, [{}])[0]

    def _for_each(self, generator: Any, outer: Sequence[Parameters]) -> list[list[Parameters]]:
        """What it gives for each result of a matrix's first generator. Together, they need few helm runs."""
        kind, options = kind_of(generator)
        bare = {**generator, kind: {k: v for k, v in options.items() if k not in ("values", "template")}}
        variants = self.language.fill(bare, outer) if any(outer) else [bare] * len(outer)
        groups = [self._own(kind, variant[kind]) for variant in variants]
        if values := options.get("values"):
            scopes = [merged(own, first) for first, group in zip(outer, groups, strict=True) for own in group]
            filled = iter(self.language.fill(values, scopes))
            groups = [[own | self._shaped({"values": next(filled)}) for own in group] for group in groups]
        if options.get("flatList"):
            groups = [[{"clusters": group}] for group in groups]
        if kind == "pullRequest":  # the sample stands for one that is selected
            return groups
        return [
            [own for own in group if selects(variant.get("selector"), _flat(own))]
            for variant, group in zip(variants, groups, strict=True)
        ]

    def _own(self, kind: str, options: Any) -> list[Parameters]:
        follow = {
            "list": self._list,
            "git": self._git,
            "clusters": self._clusters,
            "matrix": self._matrix,
            "merge": self._merge,
            "pullRequest": self._pull_request,
        }.get(kind)
        if follow is None:
            raise UnreadError(f"talosmith cannot follow its {kind} generator")
        return follow(options)

    def _shaped(self, parameters: Parameters) -> Parameters:
        return parameters if self.language.go else _flat(parameters)

    def _list(self, options: Any) -> list[Parameters]:
        elements = _mappings(items_at(options, "elements"), "`elements`")
        for path, value in () if self.language.go else leaves(elements):
            if len(path) > 1 and (not isinstance(value, str) or len(path) != 2 + (path[1] == "values")):
                raise InputError(
                    f"{path[1]} in its list generator is not text", fix="quote it, or set goTemplate: true"
                )
        more = parsed(str(lookup(options, "elementsYaml", default="")), "elementsYaml")
        return [*map(self._shaped, elements), *_mappings(more or [], "elementsYaml")]

    def _matrix(self, options: Any) -> list[Parameters]:
        if len(both := items_at(options, "generators")) != 2:
            raise InputError("a matrix takes exactly two generators", fix="nest a second matrix for a third")
        firsts, found = self.parameters(both[0]), []
        for first, seconds in zip(firsts, self._for_each(both[1], firsts), strict=True):
            for second in seconds:
                clashes = [key for key in first if second.get(key, first[key]) != first[key]]
                if clashes and not self.language.go:
                    raise InputError(
                        f"both generators of its matrix set {clashes[0]}",
                        fix="rename one; a git generator takes `pathParamPrefix`",
                    )
                found.append(merged(second, first))
        return found

    def _merge(self, options: Any) -> list[Parameters]:
        keys, generators = list(map(str, items_at(options, "mergeKeys"))), items_at(options, "generators")
        if not keys or len(generators) < 2:
            raise InputError("a merge takes mergeKeys and two generators or more", fix="add what is missing")
        tables = []
        for sets in map(self.parameters, generators):
            tables.append({json.dumps([own.get(key) for key in keys], sort_keys=True): own for own in sets})
            if len(tables[-1]) < len(sets):
                raise InputError(
                    f"a generator of its merge gives the same {', '.join(keys)} twice",
                    fix="choose mergeKeys that are unique among its results; "
                    "with goTemplate they cannot be nested",
                )
        base = tables[0]
        for table in tables[1:]:
            base = {key: merged(own, table.get(key, {})) for key, own in base.items()}
        return list(base.values())

    def _pull_request(self, options: Any) -> list[Parameters]:
        labels = [label for provider in options.values() for label in items_at(provider, "labels")]
        return [{**PULL_REQUEST, "labels": labels} if self.language.go else PULL_REQUEST]

    def _clusters(self, options: Any) -> list[Parameters]:
        selector = lookup(options, "selector")
        tested = [str(path[0]) for path, _ in leaves(lookup(selector, "matchLabels")) if path]
        tested += (str(lookup(rule, "key")) for rule in items_at(selector, "matchExpressions"))
        reads_metadata = re.search(r"\bmetadata\W+(labels|annotations)", self._placeholders)
        found: list[Parameters] = []
        for cluster in self.clusters:
            # A Secret that was made by hand may give this cluster the labels that are asked for.
            if not cluster.file and (tested or reads_metadata):
                if not (tested and found):
                    message = "it needs the labels or annotations of this cluster, whose Secret is not in git"
                    self.passed_over.append(UnreadError(message, fix=_ADD_SECRET))
                continue
            labels = _known_values(cluster.labels)
            hidden = [key for key in tested if key in cluster.labels and key not in labels]
            if not hidden and not selects(selector, labels):
                continue
            if hidden := hidden or list(self._hidden_but_used(cluster)):
                message = f"it needs {hidden[0]} of the cluster in {cluster.file}, which is not in plain text"
                self.passed_over.append(UnreadError(message, fix=_ADD_SECRET))
            else:
                found.append(self._shaped(_about_cluster(cluster)))
        return found

    @cached_property
    def _placeholders(self) -> str:
        return " ".join(placeholders_in(self._spec))

    def _hidden_but_used(self, cluster: Cluster) -> Iterator[str]:
        own = {"name": cluster.name, "server": cluster.server, "project": cluster.project}
        for key, value in (*own.items(), *cluster.labels.items(), *cluster.annotations.items()):
            if value is None and re.search(rf"\b{re.escape(key)}(Normalized)?\b", self._placeholders):
                yield key

    def _git(self, options: Any) -> list[Parameters]:
        tree = self._tree
        if not tree.is_ours(address := lookup(options, "repoURL")):
            raise UnreadError(f"its git generator reads another repository, {without_login(address)}")
        if entries := items_at(options, "directories"):
            folders = self._selected(entries, steps_match, folders=True)
            self.folders.update(folders)
            return [self._about_path(options, tree.from_top(folder)) for folder in folders]
        if not (entries := items_at(options, "files")):
            raise InputError("its git generator has neither directories nor files", fix="add one of them")
        found = []
        for path in self._selected(entries, self._file_matches, folders=False):
            tree.used.add(path)
            self.folders.add(posixpath.dirname(path))
            content = parsed(read_file(tree.root, tree.inside(path)).text, path) or {}
            about = self._about_path(options, *posixpath.split(tree.from_top(path)))
            entries = _mappings(content if isinstance(content, list) else [content], path)
            found += [self._shaped(entry) | about for entry in entries]
        return found

    def _selected(self, entries: list[Any], matches: Callable[[str, str], bool], folders: bool) -> list[str]:
        tree = self._tree
        own = [
            (tree.local(str(lookup(e, "path")).replace("[^", "[!")), lookup(e, "exclude")) for e in entries
        ]
        patterns = [(tree.from_top(pattern), excluded) for pattern, excluded in own]
        tops = {
            tree.inside(before_pattern(tree.local(posixpath.dirname(pattern)))) for pattern, _ in patterns
        }
        paths = {path for top in tops for path, is_folder in tree.walk(top) if is_folder == folders}
        found = []
        for path in sorted(paths, key=tree.from_top):
            from_top = tree.from_top(path)
            hits = [excluded for pattern, excluded in patterns if matches(pattern, from_top)]
            if any(hits):
                tree.used.add(path)
            elif hits and not (folders and "/." in f"/{from_top}"):
                found.append(path)
        return found

    def _file_matches(self, pattern: str, path: str) -> bool:
        """As git's pathspec, in which `*` crosses folders, unless Argo CD is set to its new globbing."""
        old, new = fnmatchcase(path, pattern), steps_match(pattern, path, deep=True)
        return new if old != new and self._new_globbing else old

    @cached_property
    def _new_globbing(self) -> bool:
        return any(map(sets_new_globbing, self._known()))

    def _about_path(self, options: Any, folder: str, file: str = "") -> Parameters:
        folder, prefix = folder or ".", str(lookup(options, "pathParamPrefix", default=""))
        steps = folder.split("/")
        names = {"basename": steps[-1]} | ({"filename": file} if file else {})
        names |= {f"{key}Normalized": normalize(name) for key, name in names.items()}
        if self.language.go:
            about = {"path": {"path": folder, "segments": steps, **names}}
            return {prefix: about} if prefix else about
        path = f"{prefix}.path" if prefix else "path"
        return {
            path: folder,
            **{f"{path}[{i}]": step for i, step in enumerate(steps)},
            **_flat({path: names}),
        }


def _about_cluster(cluster: Cluster) -> Parameters:
    about = _known_values({"name": cluster.name, "server": cluster.server, "project": cluster.project})
    if cluster.name is not None:
        about["nameNormalized"] = normalize(cluster.name)
    metadata = {"labels": _known_values(cluster.labels), "annotations": _known_values(cluster.annotations)}
    return about | {"metadata": {key: entries for key, entries in metadata.items() if entries}}


def _known_values(entries: Any) -> Parameters:
    return {key: value for key, value in entries.items() if value is not None}


def _flat(parameters: Parameters) -> Parameters:
    scalars = ((path, value) for path, value in leaves(parameters) if not isinstance(value, dict | list))
    return {".".join(map(str, path)): as_key(value) for path, value in scalars}


def parsed(text: str, what: str) -> Any:
    try:
        return next((document.value for document in yaml.load_documents(f"{text}\n", what)), None)
    except InputError as error:
        raise InputError(f"{what} is {error.message}", fix=f"correct its line {error.line}") from None


def _mappings(entries: Any, what: str) -> list[Parameters]:
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise InputError(
            f"{what} holds something other than mappings", fix="write parameters as `key: value`"
        )
    return entries
