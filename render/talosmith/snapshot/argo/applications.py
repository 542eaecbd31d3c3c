"""From Applications and ApplicationSets to the apps that they ask for."""

import fnmatch
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding
from talosmith.model.objects import KubeObject
from talosmith.model.paths import FieldPath, items_at, leaves, lookup
from talosmith.repo.files import read_file
from talosmith.snapshot.argo.apps import Apps, AppSpec, UnreadError, as_finding
from talosmith.snapshot.argo.charts import merged
from talosmith.snapshot.argo.placeholders import fill
from talosmith.snapshot.argo.tree import Tree, glob_matches, without_login

_IN_CLUSTER = {"name": "in-cluster", "server": "https://kubernetes.default.svc"}
_DECLARE = "list its folders under `deploy` in cluster.yaml"

Parameters = dict[str, Any]


def is_application(each: KubeObject) -> bool:
    return each.id.group == "argoproj.io" and each.id.kind in ("Application", "ApplicationSet")


def pointers(each: KubeObject) -> Iterator[tuple[str, str]]:
    """Each git address that an Application or ApplicationSet names, with a path in it."""
    for path, address in leaves(each.body):
        if path[-1] == "repoURL":
            holder = lookup(each.body, *path[:-1])
            for entry in (holder, *items_at(holder, "directories"), *items_at(holder, "files")):
                if found := lookup(entry, "path"):
                    yield str(address), str(found)


@dataclass
class Asked:
    """What one Application or ApplicationSet asks for."""

    apps: list[AppSpec] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)

    def report_to(self, result: Apps) -> None:
        result.findings += self.findings
        if self.findings:
            result.gaps.add("")


def apps_of(
    owner: KubeObject, tree: Tree, known: Callable[[], Iterable[KubeObject]], declared: Collection[str]
) -> Asked:
    try:
        return Asked(_apps(owner, tree))
    except TalosmithError as error:
        if declared and isinstance(error, UnreadError):
            return Asked()
        return Asked(findings=[replace(as_finding(error), file=owner.file, line=owner.line)])


def _apps(each: KubeObject, tree: Tree) -> list[AppSpec]:
    """The apps that go to this cluster."""
    single = each.id.kind == "Application"
    found = []
    for body in [each.body] if single else _generated(each.body, tree):
        wanted = _wanted(body, each, ("spec",) if single else ("spec", "template", "spec"))
        if _is_for_this_cluster(lookup(body, "spec", "destination")):
            found.append(wanted)
        else:
            tree.used |= {tree.local(str(lookup(s, "path", default=""))) for s in wanted.sources.values()}
    return found


def _is_for_this_cluster(destination: Any) -> bool:
    server = str(lookup(destination, "server", default=""))
    if server:
        return server.startswith(_IN_CLUSTER["server"])
    return lookup(destination, "name") in (None, "", _IN_CLUSTER["name"])


def _wanted(body: Any, origin: KubeObject, base: FieldPath) -> AppSpec:
    spec = lookup(body, "spec")
    several = {(*base, "sources", index): each for index, each in enumerate(items_at(spec, "sources"))}
    return AppSpec(
        name=str(lookup(body, "metadata", "name", default=origin.id.name)),
        file=origin.file,
        line=origin.line,
        namespace=str(lookup(spec, "destination", "namespace") or "default"),
        sources=several or {(*base, "source"): lookup(spec, "source")},
        application=body,
        generated_by=None if body is origin.body else origin,
    )


def _generated(body: Any, tree: Tree) -> list[Any]:
    spec = lookup(body, "spec")
    go = lookup(spec, "goTemplate") is True
    bodies = []
    for generator in items_at(spec, "generators"):
        own = next((value for path, value in _entries(generator) if path != "selector"), None)
        template = merged(lookup(spec, "template"), lookup(own, "template", default={}))
        patch = lookup(spec, "templatePatch", default="")
        for filled, text in fill([template, patch], _parameters(generator, tree, go), go=go):
            bodies.append(merged(filled, yaml.load(f"{text}\n", "templatePatch") or {}))
    return bodies


def _entries(mapping: Any) -> list[tuple[str, Any]]:
    return list(mapping.items()) if isinstance(mapping, dict) else []


def _parameters(generator: Any, tree: Tree, go: bool) -> list[Parameters]:
    kind, options = next(((k, v) for k, v in _entries(generator) if k != "selector"), ("empty", None))
    if lookup(generator, "selector") or lookup(options, "selector") or lookup(options, "elementsYaml"):
        raise UnreadError(f"talosmith cannot follow the options of this {kind} generator", fix=_DECLARE)
    if kind == "list":
        return [each for each in items_at(options, "elements") if isinstance(each, dict)]
    if kind == "matrix" and len(both := items_at(options, "generators")) == 2:
        return [
            merged(second, first)
            for first in _parameters(both[0], tree, go)
            for second in _parameters(fill(both[1], [first], go=go)[0], tree, go)
        ]
    if kind == "clusters":
        found = [_IN_CLUSTER | {"nameNormalized": _IN_CLUSTER["name"]}]
    elif kind == "git":
        found = _from_git(options, tree, go)
    else:
        raise UnreadError(f"talosmith cannot follow a {kind} generator", fix=_DECLARE)
    values = lookup(options, "values")
    return [each | {"values": fill(values, [each], go=go)[0]} for each in found] if values else found


def _from_git(options: Any, tree: Tree, go: bool) -> list[Parameters]:
    if not tree.is_ours(address := lookup(options, "repoURL")):
        raise UnreadError(f"this generator reads another repository, {without_login(address)}", fix=_DECLARE)
    found = []
    for path, is_folder in _selected(options, tree):
        folder, _, name = tree.from_top(path).rpartition("/")
        about = _about(tree.from_top(path) if is_folder else folder, "" if is_folder else name, go)
        if prefix := lookup(options, "pathParamPrefix"):
            about = {prefix: about} if go else {f"{prefix}.{key}": item for key, item in about.items()}
        content = {} if is_folder else yaml.load(read_file(tree.root, tree.inside(path)).text, path)
        found += [merged(each or {}, about) for each in (content if isinstance(content, list) else [content])]
    return found


def _selected(options: Any, tree: Tree) -> Iterator[tuple[str, bool]]:
    entries = [(each, True) for each in items_at(options, "directories")]
    entries += [(each, False) for each in items_at(options, "files")]
    patterns = [(tree.local(str(lookup(e, "path"))), folders, lookup(e, "exclude")) for e, folders in entries]
    tops = {"/".join(itertools.takewhile(_is_literal, p.split("/")[:-1])) or "." for p, _, _ in patterns}
    for path, is_folder in sorted({each for top in tops for each in tree.walk(tree.inside(top))}):
        hits = [out for p, folders, out in patterns if folders == is_folder and _matches(p, path, is_folder)]
        if any(hits):
            tree.used.add(path)
        elif hits:
            yield path, is_folder


def _is_literal(step: str) -> bool:
    return not re.search(r"[*?\[{]", step)


def _matches(pattern: str, path: str, is_folder: bool) -> bool:
    if not is_folder:
        return glob_matches(pattern.replace("**/", "*"), path)
    wanted, steps = pattern.split("/"), path.split("/")
    return len(wanted) == len(steps) and all(map(fnmatch.fnmatchcase, steps, wanted))


def _about(folder: str, file: str, go: bool) -> Parameters:
    """The git generator's `path` parameters."""
    steps = folder.split("/")
    names = {"basename": steps[-1]} | ({"filename": file} if file else {})
    names |= {f"{key}Normalized": re.sub(r"[^a-z0-9.-]", "-", name.lower()) for key, name in names.items()}
    if go:
        return {"path": {"path": folder, "segments": steps, **names}}
    indexed = {f"path[{index}]": step for index, step in enumerate(steps)}
    return {"path": folder, **indexed, **{f"path.{key}": name for key, name in names.items()}}
