"""Seeded random edits of live objects, each of which is real drift, made in every way that a person has."""

import json
from dataclasses import dataclass, replace
from random import Random

from support.samples import fields
from talosmith.live.drift.observe import autoscaled
from talosmith.model.objects import LAST_APPLIED, KubeObject, identify
from talosmith.model.paths import ABSENT, find, leaves, lookup, same, to_pointer, with_value, without
from talosmith.model.scopes import is_built_in
from talosmith.model.workloads import pod_path
from talosmith.programs.process import parallel

COMMON_WAYS = ("patch", "replace", "client-side", "server-side", "cleared")
RARE_WAYS = ("subresource", "other version")
"""Only some kinds can be edited in these."""
WAYS = COMMON_WAYS + RARE_WAYS
_OWN_FIELDS = ("apiVersion", "kind", "status")
# A list item whose key is edited may be reported whole.
_KEYS = ("containerPort", "mountPath", "name", "port", "protocol")
_SCALABLE = ("Deployment", "ReplicaSet", "StatefulSet")


@dataclass
class Edit:
    target: str
    way: str
    path: tuple
    before: dict
    after: dict

    def is_named_by(self, pointer):
        path = to_pointer(self.path)
        is_item = self.path[-1] in _KEYS and pointer == path.rpartition("/")[0]
        return is_item or _within(pointer, path)

    def explains(self, pointer):
        """Whether the server's copy changed there. One edit may move other fields, such as defaults."""
        moved = _content(self.before) ^ _content(self.after)
        return self.is_named_by(pointer) or any(_within(path, pointer) for path, _ in moved)

    def __repr__(self):
        values = " to ".join(f"{find(body, self.path)!r:.80}" for body in (self.before, self.after))
        return f"{self.target} {to_pointer(self.path)}, by {self.way}: {values}"


def judge(edits, errors):
    """The misses and the false alarms. `errors` are each a `Kind/namespace/name` and a path."""
    by_id = {edit.target: edit for edit in edits}
    named = {id for id, path in errors if id in by_id and by_id[id].is_named_by(path or "")}
    missed = [edit for id, edit in by_id.items() if id not in named]
    false = [
        (id, path, by_id.get(id))
        for id, path in errors
        if not (path and id in by_id and by_id[id].explains(path))
    ]
    return missed, false


def edit_each(cluster, seed, bodies, ways):
    """Make one edit to each object that can be edited in one of the ways. They take turns at being first."""
    scaled = autoscaled([KubeObject(body, "") for body in bodies])

    def plan(number):
        wanted, turn = bodies[number], number % len(ways)
        id, before = identify(wanted), cluster.api.read(wanted)
        for way in ways[turn:] + ways[:turn] if before else ():
            if found := _plan(cluster, Random(f"{seed} {way} {id}"), wanted, before, way, id in scaled):
                return Edit(str(id), way, found[0], before, None), wanted, found[1]
        return None

    planned = list(filter(None, parallel(plan, range(len(bodies)))))
    # kubectl removes only what it has applied before, so it applies git's objects first.
    for step in zip(*(steps for edit, *steps in planned if edit.way == "client-side"), strict=True):
        cluster.kubectl("apply", "--validate=false", "-f-", stdin="\n".join(map(json.dumps, step)))
    return [replace(edit, after=cluster.api.read(wanted)) for edit, wanted, _ in planned]


def undo(cluster, edits):
    """The first write puts the fields back, and the second their owners."""
    parallel(lambda edit: cluster.load([edit.before] * 2, "replace"), edits)


def _plan(cluster, random, wanted, live, way, is_autoscaled):
    """Try edits until the server takes one. Client-side apply is only rehearsed, as kubectl is slow."""
    base = wanted if way.endswith("-side") else live
    if way == "other version" and not (base := _in_another_version(cluster.api, live)):
        return None
    if way == "client-side" and len(json.dumps(wanted)) > 200_000:  # too large for its annotation
        return None
    found = (
        _of_subresources(random, live) if way == "subresource" else _candidates(random, wanted, live, base)
    )
    for path, edited in found:
        old, new = find(live, path), find(edited, path)
        # An autoscaler may choose any number but zero.
        if same(old, new) or (is_autoscaled and path == ("spec", "replicas") and new != 0):
            continue
        # The server may put a default back, or keep what another writer owns, which is no edit at all.
        trial = _write(cluster, way, path, edited, "&dryRun=All")
        got = find(trial.body, path)
        if trial.ok and not same(got, old) and (got is not ABSENT or new is ABSENT):
            while way != "client-side" and (response := _write(cluster, way, path, edited)).status == 409:
                pass  # a controller was quicker
            assert way == "client-side" or response.ok, response.message
            return path, edited
    return None


def _write(cluster, way, path, edited, dry_run=""):
    api, id = cluster.api, identify(edited)
    url = api.resource(edited["apiVersion"], id.kind).path(id.namespace, id.name)

    def send(method, manager, body, form="json", subresource=""):
        query = f"{subresource}?fieldManager={manager}{dry_run}"
        return api.request(method, url + query, body, content_type=f"application/{form}")

    if way == "server-side":
        return send("PATCH", "kubectl&force=true", edited, "apply-patch+yaml")
    if way == "subresource":
        body, name = with_value({}, path, find(edited, path)), "/scale" if path[0] == "spec" else "/status"
        return send("PATCH", "kubectl", body, "merge-patch+json", name)
    if way == "patch":
        operations = [{"op": "add", "path": f"/{path[0]}", "value": edited.get(path[0])}]
        if path[0] == "metadata":
            operations = [{"op": "add", "path": to_pointer(path[:2]), "value": lookup(edited, *path[:2])}]
        return send("PATCH", "kubectl-patch", operations, "json-patch+json")
    metadata = {key: value for key, value in edited["metadata"].items() if key != "managedFields"}
    metadata["resourceVersion"] = api.get(url)["metadata"]["resourceVersion"]
    if way == "cleared":
        metadata["managedFields"] = [{}]
    return send("PUT", "kubectl-replace", edited | {"metadata": metadata})


def _in_another_version(api, live):
    group, _, version = live["apiVersion"].rpartition("/")
    for other in api.get(f"/apis/{group}")["versions"] if group else ():
        if other["version"] != version and (found := api.read(live | {"apiVersion": other["groupVersion"]})):
            return found
    return None


def _of_subresources(random, live):
    if live["kind"] in _SCALABLE:
        path = ("spec", "replicas")
        yield path, with_value(live, path, random.choice([0, 0, live["spec"]["replicas"] + 1]))
    path = ("metadata", "annotations", "by-status")
    yield path, with_value(live, path, "a")


def _candidates(random, wanted, live, base):
    """Each is a field's path, and an edited copy of `base`. Every sort of edit has the same chance."""
    sorts = {}
    for sort, path, value in [*_of_values(random, wanted, live, base), *_additions(random, base)]:
        sorts.setdefault(sort, []).append((path, value))
    for sort in random.sample(sorted(sorts), len(sorts)):
        path, value = random.choice(sorts[sort])
        if value is ABSENT:
            yield path, without(base, path)
        elif sort.endswith(" item"):
            items = lookup(base, *path[:-1], default=[])
            yield path, with_value(base, path[:-1], [*items[: path[-1]], value, *items[path[-1] :]])
        else:
            yield path, with_value(base, path, value)


def _of_values(random, wanted, live, base):
    if not is_built_in(identify(wanted)):
        for path, value in fields(wanted):
            if isinstance(value, list) and len(value) > 1 and isinstance(items := find(base, path), list):
                yield "reordered", path, items[::-1]
    for path, value in leaves(wanted):
        fixed = path[0] in _OWN_FIELDS or (path[0] == "metadata" and path[1] not in ("labels", "annotations"))
        # A CRD that is not served would hide other objects, and the edits to them.
        if fixed or path[-1] == "served" or not all(same(find(body, path), value) for body in (live, base)):
            continue
        if isinstance(value, bool):
            yield "flipped", path, not value
        elif isinstance(value, int | float):
            yield "number", path, random.choice([value + 1, 0 if path[-1] == "replicas" else value + 2])
        elif value:
            yield "text", path, f"{value}{random.choice('x1')}"
        if path[-1] == "image":
            yield "latest image", path, "example.com/other:latest"
        if path[-1] == 1 and path[-2] in ("args", "command"):
            yield "reordered", path[:-1], find(base, path[:-1])[::-1]
        if value:
            yield "removed field", path, ABSENT
        elif path[-1] in _MEANINGFUL or path[-2:-1] in (("labels",), ("annotations",), ("data",)):
            yield "removed empty value", path, ABSENT
        if items := [index for index, step in enumerate(path) if isinstance(step, int)]:
            yield "removed item", path[: random.choice(items) + 1], ABSENT


_MEANINGFUL = (
    "allowPrivilegeEscalation",
    "automountServiceAccountToken",
    "maxUnavailable",
    "namespaceSelector",
    "runAsUser",
    "selector",
)


def _additions(random, body):
    word, kind = f"hand{random.randrange(10**6)}", body["kind"]

    def item(sort, value, *path):
        return f"{sort} item", (*path, random.randint(0, len(lookup(body, *path, default=[])))), value

    yield "label", ("metadata", "labels", word), word
    yield "empty annotation", ("metadata", "annotations", word), ""
    if kind == "ConfigMap":
        yield "key", ("data", word), random.choice(["", word])
    if kind == "ServiceAccount":
        yield "false", ("automountServiceAccountToken",), False
    if kind == "CronJob":
        yield "zero", ("spec", "startingDeadlineSeconds"), 0
    if kind in ("Role", "ClusterRole") and "aggregationRule" not in body:
        yield item("rule", {"apiGroups": [""], "resources": [word], "verbs": ["get"]}, "rules")
        if body.get("rules"):
            yield item("verb", word, "rules", random.randrange(len(body["rules"])), "verbs")
    if kind.endswith("RoleBinding"):
        yield item("subject", {"kind": "User", "name": word}, "subjects")
    if kind == "Service":
        yield item("port", {"name": word, "port": random.randrange(20000, 30000)}, "spec", "ports")
    if (pod := pod_path(body)) is not None:
        spec = (*pod, "spec")
        container = (*spec, "containers", random.randrange(len(lookup(body, *spec, "containers"))))
        yield item("env", {"name": word.upper(), "value": random.choice(["", "1"])}, *container, "env")
        yield item("argument", random.choice([f"--{word}=1", word]), *container, "args")
        yield item("port", {"containerPort": random.randrange(20000, 30000)}, *container, "ports")
        yield item("container", {"name": word, "image": "example.com/extra:1"}, *spec, "containers")
        yield item("volume", {"name": word, "emptyDir": {}}, *spec, "volumes")
        yield item("toleration", {"key": word, "operator": "Exists"}, *spec, "tolerations")
        yield "field", (*spec, "priorityClassName"), word
        yield "limit", (*container, "resources", "limits", "ephemeral-storage"), "77Mi"
        yield "false", (*spec, random.choice(["automountServiceAccountToken", "enableServiceLinks"])), False
        yield "zero", (*container, "securityContext", "runAsUser"), 0
        yield "default", (*spec, "terminationGracePeriodSeconds"), 0


def _within(pointer, outer):
    return f"{pointer}/".startswith(f"{outer}/")


def _content(body):
    own = {key: value for key, value in body.items() if key not in _OWN_FIELDS}
    own["metadata"] = {key: body["metadata"].get(key, {}) for key in ("labels", "annotations")}
    return {(to_pointer(path), repr(value)) for path, value in leaves(own) if path[-1] != LAST_APPLIED}
