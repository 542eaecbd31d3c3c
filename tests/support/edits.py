"""Seeded random edits of live objects, each of which is real drift."""

import copy

from talosmith.model.objects import identify
from talosmith.model.paths import leaves, lookup, to_pointer, with_value, without
from talosmith.model.workloads import pod_path

_OWN_FIELDS = ("apiVersion", "kind", "status")


def candidates(random, wanted, live):
    """Edited copies of `live`, in random order, each with a word for the edit. The server may refuse some."""
    edits = [*_of_values(random, wanted, live), *_additions(random, live)]
    kinds = sorted({name for name, _ in edits})
    random.shuffle(kinds)
    for kind in kinds:
        name, make = random.choice([each for each in edits if each[0] == kind])
        yield name, make()


def _of_values(random, wanted, live):
    for path, value in leaves(wanted):
        fixed = path[0] in _OWN_FIELDS or (path[0] == "metadata" and path[1] not in ("labels", "annotations"))
        # A CRD that is not served would hide other objects, and the edits to them.
        if fixed or path[-1] == "served" or not value or lookup(live, *path) != value:
            continue
        if isinstance(value, bool):
            other = not value
        else:
            other = value + 1 if isinstance(value, int | float) else f"{value}{random.choice('x1')}"
        yield "changed value", lambda path=path, other=other: with_value(live, path, other)
        yield "removed field", lambda path=path: without(live, path)
        if items := [index for index, step in enumerate(path) if isinstance(step, int)]:
            item = path[: random.choice(items) + 1]
            yield "removed item", lambda item=item: without(live, item)


def _additions(random, live):
    word = f"hand{random.randrange(10**6)}"

    def setting(value, *path):
        return lambda: with_value(live, path, value)

    def inserting(value, *path):
        items = list(lookup(live, *path, default=[]))
        items.insert(random.randint(0, len(items)), value)
        return setting(items, *path)

    yield "label", setting(word, "metadata", "labels", word)
    yield "annotation", setting("", "metadata", "annotations", word)
    if live["kind"] == "ConfigMap":
        yield "key", setting(random.choice(["", word]), "data", word)
    if live["kind"] in ("Role", "ClusterRole") and "aggregationRule" not in live:
        yield "rule", inserting({"apiGroups": [""], "resources": [word], "verbs": ["get"]}, "rules")
        if live.get("rules"):
            yield "verb", inserting(word, "rules", random.randrange(len(live["rules"])), "verbs")
    if live["kind"].endswith("RoleBinding"):
        yield "subject", inserting({"kind": "User", "name": word}, "subjects")
    if live["kind"] == "Service":
        yield (
            "service port",
            inserting({"name": word, "port": random.randrange(20000, 30000)}, "spec", "ports"),
        )
    if (pod := pod_path(live)) is not None:
        spec = (*pod, "spec")
        container = (*spec, "containers", random.randrange(len(lookup(live, *spec, "containers"))))
        yield "env", inserting({"name": word.upper(), "value": random.choice(["", "1"])}, *container, "env")
        yield "argument", inserting(random.choice([f"--{word}=1", word]), *container, "args")
        yield "port", inserting({"containerPort": random.randrange(20000, 30000)}, *container, "ports")
        yield "container", inserting({"name": word, "image": "example.com/extra:1"}, *spec, "containers")
        yield "volume", inserting({"name": word, "emptyDir": {}}, *spec, "volumes")
        yield "toleration", inserting({"key": word, "operator": "Exists"}, *spec, "tolerations")
        yield "field", setting(word, *spec, "priorityClassName")
        yield "limit", setting("77Mi", *container, "resources", "limits", "ephemeral-storage")


def edit_each(cluster, random, bodies):
    """Make one edit to each object. Gives, by identity, what was done and how to undo it."""
    done = {}
    for wanted in bodies:
        before = cluster.api.read(wanted)
        for name, edited in candidates(random, wanted, before) if before else ():
            response = cluster.write(_fresh(edited), "replace", "kubectl-edit")
            # The server may put a default back, which is no edit at all.
            if response.ok and (moved := _content(response.body) ^ _content(before)):
                done[identify(wanted)] = (f"{name}: {sorted(moved)[:4]}", _fresh(before))
                break
    return done


def _fresh(body):
    body = copy.deepcopy(body)
    body["metadata"].pop("managedFields", None)
    return body


def _content(body):
    own = {key: value for key, value in body.items() if key not in _OWN_FIELDS}
    own["metadata"] = {key: body["metadata"].get(key, {}) for key in ("labels", "annotations")}
    pairs = ((to_pointer(path), repr(value)) for path, value in leaves(own))
    return {
        pair for pair in pairs if "deployment.kubernetes.io" not in pair[0] and "deprecated." not in pair[0]
    }
