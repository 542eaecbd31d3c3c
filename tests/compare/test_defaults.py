"""The table of defaults and empty values, held against a real API server with every API and feature on."""

import pytest

from support.cluster import running_cluster
from support.samples import ALL_SAMPLES, EMPTY, NEEDED, Schemas, bodies, discover, fields
from talosmith.compare.live.differences import differences
from talosmith.model.kinds import BUILT_IN
from talosmith.model.paths import ABSENT, find, same, to_pointer, with_value, without

ARGUMENTS = [
    "--service-cluster-ip-range=10.96.0.0/12,fd00::/112",
    "--runtime-config=api/all=true",
    "--feature-gates=AllAlpha=true,AllBeta=true",
    "--disable-admission-plugins=ServiceAccount",  # it adds a volume with a random name
]
# The server keeps these when they are empty, but they then say the same as no field.
MEANINGLESS = """
    adminAccess affinity allocatable allowMultipleAllocations apiGroup bindsToNode capabilities capacity
    deletionGracePeriodSeconds dnsConfig externalDocs fsType holderIdentity leaseTransitions manualSelector
    namespace nodeAffinity nodeStageSecretRef overhead path podAffinity podAntiAffinity preferredHolder
    readOnly reclaimPolicy related resources scheduling scopeSelector seLinuxOptions secretRef securityContext
    setHostnameAsFQDN subresources suspend targetRef volumeAttributesClassName windowsOptions
""".split()
# The server throws away the values that `variants` makes up for these, so git and live do differ.
DISCARDED = ("configSource", "dataSource", "items", "podCIDRs")


@pytest.fixture(scope="module")
def server():
    with running_cluster(ARGUMENTS) as cluster:
        cluster.load(NEEDED)
        cluster.tried = set()
        yield cluster


def created(api, body, must=False):
    path = api.resource(body["apiVersion"], body["kind"]).path()
    response = api.request("POST", f"{path}?fieldManager=talos&dryRun=All", body)
    assert response.ok or not must, response.message
    return response.body if response.ok else None


def variants(body, schemas, tried):
    """A path and a value for each field: empty, and filled if it may have defaults. Types are tried once."""
    for path, value in fields(body):
        schema = schemas.at(path)
        for name, child in schema.get("properties", {}).items():
            key = (schema.get("description"), name, name in value)
            if key not in tried and name not in ("apiVersion", "kind", "metadata", "status"):
                kind = schemas.resolve(child).get("type")
                tried.add(key)
                yield (*path, name), EMPTY.get(kind, 0)
                if name not in value and kind in ("array", "object"):
                    yield (*path, name), schemas.filled(child)[0]


def drift(wanted, live):
    """Without managedFields, so that the table alone decides."""
    live = live | {"metadata": live["metadata"] | {"managedFields": []}}
    return [difference.change.label for difference in differences(wanted, live)]


def test_every_kind_has_a_sample(server):
    stored = {(api_version, kind) for api_version, kind, stored in discover(server.api) if stored}
    # Only a kubelet may ask for one, for a Pod that it runs.
    assert stored - set(ALL_SAMPLES) == {("certificates.k8s.io/v1alpha1", "PodCertificateRequest")}


def faults(api, sample, plain, path, value):
    body = with_value(sample, path, value)
    stored = created(api, body)
    if stored and path[-1] not in DISCARDED and (found := drift(body, stored)):
        yield f"false alarm at {found}"
    if value or not same(find(stored, path), value) or path[-1] in MEANINGLESS:
        return
    if find(sample, path) is not ABSENT:
        sample = without(sample, path)
        plain = created(api, sample)
    if plain and not same(find(plain, path), value) and not (drift(sample, stored) and drift(body, plain)):
        yield "missed"


@pytest.mark.parametrize(("api_version", "kind"), ALL_SAMPLES)
def test_a_default_is_no_drift_and_an_empty_value_that_is_kept_is(server, api_version, kind):
    schemas, wrong = Schemas(server.api, api_version, kind), []
    # The other kinds get their defaults as custom resources do, from the server's OpenAPI document.
    in_table = (api_version.rpartition("/")[0], kind) in BUILT_IN
    for sample in bodies(api_version, kind):
        plain = created(server.api, sample, must=True)
        assert drift(sample, plain) == []
        for path, value in variants(sample, schemas, server.tried) if in_table else ():
            found = faults(server.api, sample, plain, path, value)
            wrong += (f"{to_pointer(path)} = {value!r}: {fault}" for fault in found)
    assert not wrong, "\n".join(wrong)


def test_no_edit_through_the_status_of_any_kind_is_missed(server):
    """Each kind decides for itself what a write to its status may change, and what it records of that."""
    api, edits, missed = server.api, 0, []
    for api_version, kind in ALL_SAMPLES:
        sample = bodies(api_version, kind)[0]
        server.load([sample], "apply")
        url = api.resource(api_version, kind).path(name=sample["metadata"]["name"])
        for key, value in (("annotations", {"a": "b"}), ("labels", {"a": "b"}), ("finalizers", ["a.b/c"])):
            stored = api.request(
                "PATCH",
                f"{url}/status?fieldManager=kubectl&dryRun=All",
                {"metadata": {key: value}},
                content_type="application/merge-patch+json",
            )
            if stored.ok and next(iter(value)) in stored.body["metadata"].get(key, ()):
                edits += 1
                if not any(key in found.change.path for found in differences(sample, stored.body)):
                    missed.append(f"{api_version} {kind} {key}")
    assert edits > 20 and not missed, missed
