"""Applications that Argo CD refuses to create or to sync."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from typing import Any

from talosmith.model.argo import IN_CLUSTER
from talosmith.model.errors import InputError, did_you_mean
from talosmith.model.findings import Finding, Severity, some
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import items_at, lookup
from talosmith.model.scopes import Scopes
from talosmith.model.urls import without_login
from talosmith.repo.files import read_file
from talosmith.rules.causes import caused_by
from talosmith.rules.context import UNREAD, Context
from talosmith.snapshot.argo import App
from talosmith.snapshot.argo.clusters import Cluster, clusters_in
from talosmith.snapshot.argo.tree import Tree, glob_matches, steps_match

_NAME = re.compile(r"""\bname"?\s*[:=]\s*["']?([-.\w]+)""")


def refused_apps(context: Context) -> Iterator[Finding]:
    apps = [app for app in context.apps if app.application]
    for app in apps:
        yield from _invalid_fields(app)
    yield from _duplicates(apps)
    projects = {project.id.name: project for project in context.of_kind("argoproj.io", "AppProject")}
    settings = next((cm.body for cm in context.of_kind("", "ConfigMap") if cm.id.name == "argocd-cm"), None)
    yield from _unknown_projects(context, apps, list(projects), managed=bool(projects or settings))
    if not projects:
        return
    if lookup(settings, "data", "globalProjects"):
        message = (
            "argocd-cm has globalProjects, so the apps were not checked against the limits of their projects"
        )
        file = next(iter(projects.values())).file
        yield Finding(rule="unread", severity="note", message=message, file=file, fix="check them by hand")
        return
    objects = [applied.object for applied in context.applied]
    cluster = next(found for found in clusters_in(objects, context.repository.root) if found.is_this_one)
    scopes = Scopes(objects, context.repository.cluster.scopes)
    for app in apps:
        if project := projects.get(_project_of(app)):
            yield from _forbidden(app, project, cluster, scopes)


def _refusal(app: App, message: str, fix: str) -> Finding:
    finding = Finding(
        rule="invalid-input", severity="error", message=message, file=app.file, line=app.line, fix=fix
    )
    return app.mark(finding)


def _invalid_fields(app: App) -> Iterator[Finding]:
    destination = lookup(app.application, "spec", "destination")
    if lookup(destination, "server") and lookup(destination, "name"):
        yield _refusal(
            app,
            f"the destination of the app {app.name} has both a server and a name",
            "remove the server or the name",
        )


def _duplicates(apps: Sequence[App]) -> Iterator[Finding]:
    seen: dict[tuple[str, str], App] = {}
    for app in sorted(apps, key=lambda app: app.generated_by is None):
        first = seen.setdefault((str(lookup(app.application, "metadata", "namespace")), app.name), app)
        if first is app or first.generated_by is None:
            continue
        message = f"the ApplicationSet {first.generated_by.id.name} generates an app named {app.name}"
        if app.generated_by is first.generated_by:
            yield _refusal(app, f"{message} twice", "add a parameter that differs between them to the name")
        elif app.generated_by:
            yield _refusal(app, f"{message}, and so does {app.generated_by.id.name}", "rename one of them")
        # With the same source, this is how a set takes over the Application that started it.
        elif list(map(_origin, app.sources.values())) != list(map(_origin, first.sources.values())):
            yield _refusal(app, f"{message}, and overwrites this Application with it", "rename this one")


def _origin(source: Any) -> tuple[Any, str]:
    return lookup(source, "chart"), str(lookup(source, "path")).removeprefix("./").strip("/")


def _project_of(app: App) -> str:
    return str(lookup(app.application, "spec", "project") or "default")


def _unknown_projects(
    context: Context, apps: Sequence[App], projects: list[str], managed: bool
) -> Iterator[Finding]:
    """`managed` is whether Argo CD is set up from git. If not, its projects may be made elsewhere too."""
    known = ["default", *projects]
    all_read = context.components_whole and not context.gaps
    by_project: dict[str, list[App]] = {}
    for app in apps:
        by_project.setdefault(_project_of(app), []).append(app)
    unknown = sorted(by_project.keys() - known)
    defined = _loose_projects(context) if unknown else {}
    for name in unknown:
        users = by_project[name]
        message = f"no AppProject is named {name}, the project of {some([app.name for app in users], 'app')}"
        guess = did_you_mean(name, known)
        fix = guess or "add the AppProject, or use the project default"
        severity: Severity = "warning" if guess or all_read else "note"
        if loose := defined.get(name):
            severity, fix = "note", "let Talos or an app apply it"
            message = (
                f"nothing that was read applies the project {name} of {loose}, so its limits were not checked"
            )
        elif all_read and managed:
            yield _refusal(users[0], message, fix)
            continue
        else:
            message += ", unless it is made outside git" if all_read else UNREAD
        file, line = users[0].file, users[0].line
        yield users[0].mark(
            Finding(rule="unread", severity=severity, message=message, file=file, line=line, fix=fix)
        )


def _loose_projects(context: Context) -> dict[str, str]:
    """By name, a file that seems to define a project, and that a person or Terraform may apply."""
    root, applied = context.repository.root, {applied.object.file for applied in context.applied}
    found: dict[str, str] = {}
    tree = Tree(root)
    for path, _ in tree.walk(tree.local(".")):
        if path.endswith((".yaml", ".yml", ".tf")) and path not in applied:
            with contextlib.suppress(InputError):
                text = read_file(root, path).text
                for name in _NAME.findall(text) if re.search("AppProject|argocd_project", text) else ():
                    found.setdefault(name, path)
    return found


def _forbidden(app: App, project: KubeObject, cluster: Cluster, scopes: Scopes) -> Iterator[Finding]:
    """As in Argo CD's app_project_types.go."""
    spec = lookup(project.body, "spec")
    refused: dict[str, list[str]] = {}
    for address in (lookup(source, "repoURL") for source in app.sources.values()):
        if address and not _allows_source(spec, str(address)):
            refused.setdefault("sourceRepos", []).append(f"the source {without_login(address)}")
    namespaces = [str(lookup(app.application, "spec", "destination", "namespace", default=""))]
    for id in (made.id for made in app.objects):
        namespaced = scopes.namespaced(id)
        if namespaced is not None and (key := _list_against(spec, id, namespaced)):
            refused.setdefault(key, []).append(f"the kind {id.kind}")
        if namespaced:
            namespaces.append(id.namespace)
    for namespace in dict.fromkeys(namespaces):
        if not _allows_destination(spec, cluster, namespace):
            refused.setdefault("destinations", []).append(f"the namespace {namespace!r} of this cluster")
    for key, things in refused.items():
        message = f"the project {project.id.name} does not allow the app {app.name} "
        what = ", ".join(dict.fromkeys(things))
        refusal = _refusal(app, message + what, f"change {key} in {project.file}")
        yield caused_by(f"{project.id} {what}", refusal)


def _allows_source(spec: Any, address: str) -> bool:
    verdicts = []
    for entry in map(str, items_at(spec, "sourceRepos")):
        pattern, denies = _normal(entry.removeprefix("!")), entry.startswith("!")
        found = pattern == "*" or (
            fnmatchcase(_normal(address), pattern)
            if "**" in pattern
            else steps_match(pattern, _normal(address))
        )
        if found and denies:
            return False
        verdicts.append(found or denies)
    return any(verdicts)


def _normal(address: str) -> str:
    """Unlike git's host, a project tells HTTPS from SSH."""
    address = address.strip().lower().removesuffix(".git")
    return re.sub(r"^([^/:]+@[^/:]+):", r"\1/", address).removeprefix("ssh://").replace("://", ":")


def _allows_destination(spec: Any, cluster: Cluster, namespace: str) -> bool:
    allowed = False
    for entry in items_at(spec, "destinations"):
        name, server, space = (str(lookup(entry, key, default="")) for key in ("name", "server", "namespace"))
        # Where git does not give this cluster's name, any name may be it.
        by_name = _matches(name, cluster.name) if cluster.file and cluster.name else bool(name)
        by_server, by_space = _matches(server, IN_CLUSTER), _matches(space, namespace)
        if (by_name or by_server) and by_space:
            allowed = True
        elif (
            (name.startswith("!") and not by_name)
            or (server.startswith("!") and not by_server and by_space)
            or (space.startswith("!") and not by_space and by_server)
        ):
            return False
    return allowed


def _matches(pattern: str, text: str) -> bool:
    return glob_matches(pattern.removeprefix("!"), text) != pattern.startswith("!")


def _list_against(spec: Any, id: ObjectId, namespaced: bool) -> str | None:
    """The project's list that keeps an object out."""

    def holds(key: str) -> bool:
        return any(
            fnmatchcase(id.group, str(lookup(entry, "group", default="")))
            and fnmatchcase(id.kind, str(lookup(entry, "kind")))
            and fnmatchcase(id.name, str(lookup(entry, "name") or "*"))
            for entry in items_at(spec, key)
        )

    scope = "namespace" if namespaced else "cluster"
    allowing, denying = f"{scope}ResourceWhitelist", f"{scope}ResourceBlacklist"
    if holds(denying):
        return denying
    return None if holds(allowing) or (namespaced and lookup(spec, allowing) is None) else allowing
