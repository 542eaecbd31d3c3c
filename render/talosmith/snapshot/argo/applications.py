"""From Applications and ApplicationSets to the apps that they ask for."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from talosmith.model.errors import InputError, TalosmithError, distinct
from talosmith.model.findings import Finding
from talosmith.model.objects import Body, KubeObject
from talosmith.model.paths import items_at, leaves, lookup, merged, with_value
from talosmith.model.urls import without_login
from talosmith.snapshot.argo.apps import FINALIZER, Apps, AppSpec, UnreadError, as_finding
from talosmith.snapshot.argo.clusters import is_in_cluster
from talosmith.snapshot.argo.generators import PULL_REQUEST, Generators, kind_of, parsed
from talosmith.snapshot.argo.placeholders import as_pattern
from talosmith.snapshot.argo.tree import Tree, steps_match

_DECLARE = "list its folders under `deploy` in cluster.yaml, or silence this with `check.ignore`"
_ELSEWHERE = (
    "if one of them is this cluster, keep its cluster Secret in git, "
    "or list the apps' folders under `deploy` in cluster.yaml"
)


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
    """Those for this cluster."""
    elsewhere: list[tuple[AppSpec, str]] = field(default_factory=list)
    """The others, each with its cluster."""
    findings: list[Finding] = field(default_factory=list)
    gaps: set[str] = field(default_factory=set)

    def report_to(self, result: Apps) -> None:
        result.findings += self.findings
        result.gaps |= self.gaps
        if self.elsewhere:
            result.elsewhere += self.elsewhere
            others = [finding for finding in result.findings if finding.fix != _ELSEWHERE]
            result.findings[:] = [*others, _elsewhere_note(result.elsewhere)]


def apps_of(
    owner: KubeObject, tree: Tree, known: Callable[[], Iterable[KubeObject]], declared: Collection[str]
) -> Asked:
    """`known` gives the objects read so far, and `declared` the folders under `deploy` in cluster.yaml."""
    generators, asked = Generators(lookup(owner.body, "spec"), tree, known), Asked()
    if owner.id.kind == "Application":
        apps = [_app(owner.body, owner)]
    else:
        apps, errors = _generated(owner, generators, tree, declared)
        asked.findings += (_about_set(owner, error) for error in distinct(errors))
        if errors:
            asked.gaps.add("")
    for app in apps:
        folders = tree.folders_of(app.sources.values())
        if cluster := _other_cluster(app, generators):
            tree.used |= folders
            if not (folders and folders <= set(declared)):
                asked.elsewhere.append((app, cluster))
                if _may_be_this_cluster(app, generators):
                    asked.gaps.add(app.namespace)
        elif app.sample and _needs_real_branch(app, folders, tree):
            error = UnreadError("the files for its pullRequest generator depend on the pull request")
            asked.findings.append(replace(_about_set(owner, error), app=app.name))
            asked.gaps.add(app.namespace)
        else:
            asked.apps.append(app)
    if samples := [app.name for app in asked.apps if app.sample]:
        message = (
            "its pullRequest generator was evaluated with one sample pull request, "
            f"which gives {', '.join(samples)}"
        )
        error = UnreadError(message, fix="nothing to do; real pull requests may differ from this checkout")
        asked.findings.append(replace(_about_set(owner, error), severity="note"))
    return asked


def _app(body: Body, owner: KubeObject, sample: bool = False) -> AppSpec:
    spec, is_written = lookup(body, "spec"), body is owner.body
    base = ("spec",) if is_written else ("spec", "template", "spec")
    several = {(*base, "sources", index): source for index, source in enumerate(items_at(spec, "sources"))}
    return AppSpec(
        name=str(lookup(body, "metadata", "name", default="")),
        file=owner.file,
        line=owner.line,
        namespace=str(lookup(spec, "destination", "namespace") or "default"),
        sources=several or {(*base, "source"): lookup(spec, "source")},
        application=body,
        generated_by=None if is_written else owner,
        sample=sample,
    )


def _generated(
    owner: KubeObject, generators: Generators, tree: Tree, declared: Collection[str]
) -> tuple[list[AppSpec], list[TalosmithError]]:
    spec = lookup(owner.body, "spec")
    apps: list[AppSpec] = []
    errors: list[TalosmithError] = []
    for generator in items_at(spec, "generators"):
        template, failures = lookup(spec, "template"), list[TalosmithError]()
        try:
            template = merged(template, _without_blanks(kind_of(generator)[1].get("template") or {}))
            sample = any("pullRequest" in path for path, _ in leaves(generator))
            both = [template, str(lookup(spec, "templatePatch", default=""))]
            for filled, patch in generators.language.fill(both, generators.parameters(generator)):
                apps.append(_app(_application(owner, filled, patch), owner, sample))
        except TalosmithError as error:
            failures.append(error)
            if isinstance(error, InputError):  # its folders are no strays
                tree.used |= generators.folders
        failures += generators.passed_over
        generators.passed_over.clear()
        if failures and _is_declared(template, generator, tree, declared):
            failures = [error for error in failures if not isinstance(error, UnreadError)]
        errors += failures
    return apps, errors


def _application(owner: KubeObject, template: Any, patch: str) -> Body:
    """As the set's controller creates it."""
    keys = ("name", "labels", "annotations", "finalizers")
    metadata = {key: value for key in keys if (value := lookup(template, "metadata", key))}
    if not lookup(owner.body, "spec", "syncPolicy", "preserveResourcesOnDeletion"):
        metadata.setdefault("finalizers", [FINALIZER])
    body: Body = {
        "apiVersion": "argoproj.io/v1alpha1",
        "kind": "Application",
        "metadata": metadata,
        "spec": lookup(template, "spec", default={}),
    }
    changes = parsed(patch, "templatePatch") or {}
    if not isinstance(changes, dict):
        raise InputError("templatePatch does not render to a mapping", fix="write a part of an Application")
    if any(step in ("$patch", "$retainKeys") for path, _ in leaves(changes) for step in path):
        raise UnreadError("talosmith does not apply the directives in its templatePatch")
    patched = _patched(body, changes)
    if added := items_at(changes, "metadata", "finalizers"):  # the one list that merges
        kept = [name for name in items_at(metadata, "finalizers") if name not in added]
        patched = with_value(patched, ("metadata", "finalizers"), [*added, *kept])
    if project := lookup(body, "spec", "project"):  # a patch may not change it
        patched = with_value(patched, ("spec", "project"), project)
    return dict(with_value(patched, ("metadata", "namespace"), owner.id.namespace))


def _patched(value: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    old = value if isinstance(value, dict) else {}
    new = old | {key: _patched(old.get(key), item) for key, item in patch.items()}
    return {key: item for key, item in new.items() if patch.get(key, True) is not None}


def _without_blanks(template: Any) -> Any:
    """A generator's template must spell out required fields, so blank ones do not override the set's."""
    if not isinstance(template, dict):
        return template
    return {key: _without_blanks(item) for key, item in template.items() if item not in (None, "", [])}


def _about_set(owner: KubeObject, error: TalosmithError) -> Finding:
    effect = " makes no apps" if isinstance(error, InputError) else ""
    message = f"the ApplicationSet {owner.id.name}{effect}: {error.message}"
    fix = error.fix or _DECLARE
    return replace(as_finding(error), message=message, file=owner.file, line=owner.line, fix=fix)


def _is_declared(template: Any, generator: Any, tree: Tree, declared: Collection[str]) -> bool:
    """Whether cluster.yaml lists every folder that the generator's apps could have."""
    sources = items_at(template, "spec", "sources") or [lookup(template, "spec", "source")]
    paths = [as_pattern(str(lookup(source, "path", default=""))) for source in sources]
    if paths == ["*"]:
        paths = [
            str(v) for path, v in leaves(generator) if path[-3:-2] == ("directories",) and path[-1] == "path"
        ]
    patterns = [tree.from_top(tree.local(path)) for path in paths if path]
    if not declared or not patterns or any(lookup(source, "chart") for source in sources):
        return False
    folders = [path for path, is_folder in tree.walk(tree.local(".")) if is_folder]
    found = [
        {folder for folder in folders if steps_match(pattern, tree.from_top(folder))} for pattern in patterns
    ]
    return all(matches and matches <= set(declared) for matches in found)


def _other_cluster(app: AppSpec, generators: Generators) -> str | None:
    server, name = (lookup(app.application, "spec", "destination", key) for key in ("server", "name"))
    if server:
        return None if is_in_cluster(str(server)) else without_login(server)
    if not name or any(cluster.is_this_one and cluster.name == name for cluster in generators.clusters):
        return None
    return str(name)


def _may_be_this_cluster(app: AppSpec, generators: Generators) -> bool:
    """A Secret that is not in git may have given this cluster the name in the app's destination."""
    name = lookup(app.application, "spec", "destination", "name")
    return bool(name) and not any(
        (cluster.file and cluster.name) if cluster.is_this_one else (cluster.server and cluster.name == name)
        for cluster in generators.clusters
    )


def _needs_real_branch(app: AppSpec, folders: set[str], tree: Tree) -> bool:
    files = str([lookup(source, "helm", "valueFiles") for source in app.sources.values()])
    named = any(PULL_REQUEST[key] in files for key in ("number", "branch", "author", "head_short_sha_7"))
    return named or not all((tree.root / folder).is_dir() for folder in folders)


def _elsewhere_note(apps: list[tuple[AppSpec, str]]) -> Finding:
    clusters: dict[str, list[str]] = {}
    for app, cluster in apps:
        clusters.setdefault(cluster, []).append(app.name)
    named = "; ".join(f"{', '.join(names)} for {cluster}" for cluster, names in clusters.items())
    return Finding(
        rule="unread",
        severity="note",
        message=f"apps for other clusters were not read: {named}",
        file=apps[0][0].file,
        line=apps[0][0].line,
        fix=_ELSEWHERE,
    )
