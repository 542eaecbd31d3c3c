"""The table of immutable fields, held against a real API server."""

import json
import re

import pytest

from support.cluster import running_cluster, wait_for
from support.manifests import thing
from support.samples import EMPTY, NEEDED, SAMPLES, Schemas, bodies, discover, fields
from talosmith.compare.immutable import immutable_changes
from talosmith.compare.live.differences import differences
from talosmith.model.paths import ABSENT, find, lookup, to_pointer, with_value, without
from talosmith.model.quantities import thousandths
from talosmith.programs import process

NEVER_STORED = {
    "Binding",
    "ComponentStatus",
    "LocalSubjectAccessReview",
    "SelfSubjectAccessReview",
    "SelfSubjectReview",
    "SelfSubjectRulesReview",
    "SubjectAccessReview",
    "TokenReview",
}
# Refused here, but rightly not reported. Matched against `Kind[sample] how /field`.
UNREPORTED = re.compile(
    r"""
    # The address or family may be the one that the server picked.
    Service\[[0456]\]\ (become\ \[[234]\] | add\ /spec/ipFamilies)
    # The scheduler or the ServiceAccount may have filled in the same.
  | Pod\[\d\]\ add\ /spec/(nodeName|imagePullSecrets)
    # The default StorageClass may let it grow.
  | PersistentVolumeClaim\[2\]\ change\ /spec/resources/requests/storage
    # Nothing immutable changes: the apply takes the labels that the server added along with their holder.
  | Job\[1\]\ remove\ /spec/template/metadata
    """,
    re.VERBOSE,
)
ARGUMENTS = [
    "--service-cluster-ip-range=10.96.0.0/12,fd00::/112",
    "--feature-gates=MutableCSINodeAllocatableCount=true",  # as from Kubernetes 1.35
]
APPLY = "application/apply-patch+yaml"
RANDOM = re.compile("kube-api-access|controller-uid")
SERVERS_OWN = ("deletionGracePeriodSeconds", "status")
OPPOSITES = {"": ["a", None], "Namespaced": ["Cluster"], "Normal": ["Warning"]}


@pytest.fixture(scope="module")
def server():
    with running_cluster(ARGUMENTS) as cluster:
        cluster.served = list(discover(cluster.api))
        cluster.load(NEEDED)
        yield cluster


def others(value):
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value + 1, value - 1]
    if isinstance(value, list):
        return [value[::-1]] if len(value) > 1 else []
    if not isinstance(value, str):
        return []
    if value in OPPOSITES:
        return OPPOSITES[value]
    if amount := thousandths(value):
        return [
            f"{amount * 2}m",
            f"{amount // 2}m",
            f"{amount}m",
            amount / 1000,
            value.replace("2Gi", "2048Mi"),
        ]
    renumbered = re.sub(r"\d", lambda digit: str((int(digit[0]) + 1) % 10), value[::-1], count=1)[::-1]
    return [f"{value}x", renumbered, value.replace("YQ==", "Yg=="), value.replace("==", "==\n")]


def edits(body, stored, schemas):
    """Each is a word for what is done, a path, and its new value."""
    yield "add", ("metadata", "labels", "more"), "a"
    for path, value in fields(body):
        schema = schemas.at(path)
        if path:
            yield "remove", path, ABSENT
        for other in schema.get("enum") or others(value):
            yield "change", path, other
        if isinstance(value, list):
            for item in schemas.filled(schema.get("items", {})):
                yield "append", path, [*value, item]
        if isinstance(value, dict) and "additionalProperties" in schema:
            yield "add", (*path, "more"), "YQ=="
    for path, value in fields(stored):
        is_default = find(body, path) is ABSENT and not RANDOM.search(f"{path} {value}")
        if is_default and isinstance(find(body, path[:-1]), dict):
            yield "spell-out", path, value


def additions(body, schemas, tried, telling):
    """Every field that the body lacks, empty and filled. Only `telling` ones are tried in every sample."""
    for path, value in fields(body):
        if body["kind"] != "Job" and "template" in path[:-1]:  # a Job's is the one that cannot change
            continue
        schema = schemas.at(path)
        for name, child in schema.get("properties", {}).items():
            is_due = (id(schema), name) not in tried or (len(path) < 2 and name in telling)
            if is_due and name not in (*value, *SERVERS_OWN):
                tried.add((id(schema), name))
                for new in [EMPTY.get(schemas.resolve(child).get("type")), *schemas.filled(child)]:
                    yield "add", (*path, name), new


def verdict(api, body, changed):
    """The reason, if both ways to update are refused, or else "". None for a body that does not count."""
    resource = api.resource(body["apiVersion"], body["kind"])
    path, query = resource.path(name=body["metadata"]["name"]), "?fieldManager=talos&dryRun=All"

    # This is invalid, and Kubernetes 1.34 drops the connection instead of saying so.
    if lookup(body, "spec", "successPolicy") and not lookup(body, "spec", "completions"):
        return None
    applied = api.request("PATCH", f"{path}{query}&force=true", body, content_type=APPLY)
    if applied.ok:
        # The server drops the fields of features that are switched off.
        is_dropped = lookup(body, *changed) and find(applied.body, changed) is ABSENT
        return None if is_dropped and changed[0] == "spec" else ""
    # A sample holds this port, and a port that is taken hides what else is wrong.
    created = api.request(
        "POST", resource.path() + query, json.loads(json.dumps(body).replace("30010", "30020"))
    )
    if created.status != 409 or "already allocated" in applied.message:  # 409: it is valid, but it exists
        return None
    while True:
        version = api.get(path)["metadata"]["resourceVersion"]
        replaced = api.request(
            "PUT", path + query, with_value(body, ("metadata", "resourceVersion"), version)
        )
        if replaced.status != 409:
            return "" if replaced.ok else applied.message


def create(server, body, status):
    server.load([body], "apply")
    if status:
        path = server.api.resource(body["apiVersion"], body["kind"]).path(name=body["metadata"]["name"])
        patch = "application/merge-patch+json"
        assert server.api.request("PATCH", f"{path}/status", {"status": status}, content_type=patch).ok
    if body["kind"] == "CustomResourceDefinition":  # its names are fixed once it is established
        wait_for(lambda: lookup(server.api.read(body), "status", "conditions", 1, "status") == "True")
    return server.api.read(body)


def test_every_kind_has_a_sample(server):
    assert {(api_version, kind) for api_version, kind, stored in server.served if stored} == set(SAMPLES)
    assert {kind for _, kind, stored in server.served if not stored} == NEVER_STORED


@pytest.mark.parametrize(("api_version", "kind"), SAMPLES)
def test_the_table_agrees_with_the_server(server, api_version, kind):
    schemas = Schemas(server.api, api_version, kind)
    samples = bodies(api_version, kind)
    statuses = [sample.pop("status", None) for sample in samples]
    telling = {path[-1] for sample in samples for path, _ in fields(sample) if 0 < len(path) < 3}
    tried, updates = set(), {}
    for number, before in enumerate(samples):
        stored = create(server, before, statuses[number])
        assert differences(before, stored) == []
        for other, sample in enumerate(samples):
            after = sample | {"metadata": before["metadata"]}
            updates[json.dumps(after)] = f"{kind}[{number}] become [{other}]", before, after, ()
        for how, path, value in [
            *edits(before, stored, schemas),
            *additions(before, schemas, tried, telling),
        ]:
            after = without(before, path) if value is ABSENT else with_value(before, path, value)
            updates[json.dumps(after)] = f"{kind}[{number}] {how} {to_pointer(path)}", before, after, path

    reasons = process.parallel(lambda update: verdict(server.api, *update[2:]), updates.values())

    wrong = []
    for (what, before, after, path), reason in zip(updates.values(), reasons, strict=True):
        found = immutable_changes(before, after)
        is_missed = reason and not found and not UNREPORTED.fullmatch(what)
        if is_missed or (found and reason == ""):
            wrong.append(f"{what} = {find(after, path)!r:.60}: {found or reason[:200]!r}")
    assert not wrong, "\n".join(wrong)
    assert reasons.count("") > len(samples)


@pytest.mark.parametrize(("api_version", "kind"), SAMPLES)
def test_a_body_of_any_shape_gets_an_answer(api_version, kind):
    for body in bodies(api_version, kind):
        for path, _ in fields(body):
            for junk in (None, "private", [["private"]], {"private": 1}) if 0 < len(path) < 6 else ():
                broken = with_value(body, path, junk)
                assert "private" not in str(
                    [immutable_changes(body, broken), immutable_changes(broken, body)]
                )


def test_only_the_field_that_is_refused_is_named():
    before = bodies("v1", "PersistentVolume")[0]
    after = with_value(with_value(before, ("spec", "nfs", "server"), "b"), ("spec", "mountOptions"), ["soft"])
    assert immutable_changes(before, after) == [("spec", "nfs")]


def test_a_custom_kind_with_a_built_in_name_is_left_alone():
    before, after = (thing("example.com/v1", "Job", "a", spec={"selector": word}) for word in "ab")
    assert immutable_changes(before, after) == []
