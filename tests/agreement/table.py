"""The changes on which the commands must agree, and what they must say of each.

Each row is one change to a repository that holds the `before` of its group.
"""

import contextlib

from agreement.rows import Part, Row, Verdict, node
from support.apps import APPLICATIONS
from support.manifests import application, config_map, crd, custom, namespace, thing, workload
from talosmith.model.paths import with_value

SEND = "render, apply cp1, wait cp1"
SYNC = f"{SEND}, sync"
IMAGE = "spec.template.spec.containers.0.image"
CLAIMS = "spec.volumeClaimTemplates.0"
NOTHING = Part()
REFUSED = "it is refused"
REJECTED = "the API server rejects it"
NO_UPGRADE = "the stand-in for a node cannot install another Talos"


def objects(name, before, after, steps=SYNC, dangers="", **more):
    return Row(name, Part(objects=before), Part(objects=after), Verdict(steps, dangers), **more)


def setting(name, after, steps="", dangers="", before=NOTHING, paste="machine", **more):
    return Row(name, before, after, Verdict(steps, dangers), paste=paste, **more)


def patch(stem="talos", **content):
    return Part(patches={stem: content})


def edit(body, path, value):
    return with_value(body, tuple(int(step) if step.isdigit() else step for step in path.split(".")), value)


def edited(body, path, value, *verdict, **more):
    return objects(body["metadata"]["name"], [body], [edit(body, path, value)], *verdict, **more)


def edits(name, *cases, **more):
    """Each case is an object, a path and the new value."""
    return objects(name, [body for body, _, _ in cases], [edit(*case) for case in cases], **more)


def immutable(name, *cases, **more):
    ids = [f"{body['kind']}/{body['metadata']['name']}" for body, _, _ in cases]
    dangers = ", ".join(f"error immutable-field {id}" for id in ids)
    return edits(name, *cases, dangers=dangers, not_pasted=REJECTED, **more)


def images(name, tags, downgrade):
    """`tags` has the old and the new image of each Deployment."""
    cases = [(workload("Deployment", app, image=old), IMAGE, new) for app, (old, new) in tags.items()]
    dangers = [f"warning downgrade Deployment/{app}" for app in tags if downgrade]
    return edits(name, *cases, dangers=", ".join(dangers))


def leaves(name, body, on_13):
    id = f"{body['kind']}/{body['metadata']['name']}"
    return objects(
        name, [body], [], SYNC, f"warning orphaned {id}", on_13=Verdict(SYNC, f"{on_13} pruned {id}")
    )


def settings(name, level="low", kind="ConfigMap", other="same"):
    key = "data" if kind == "ConfigMap" else "stringData"
    return thing("v1", kind, name, "default", **{key: {"level": level, "other": other}})


def reader(kind, name, source="ConfigMap", way="envFrom", **options):
    body, prefix = workload(kind, name, **options), "configMap" if source == "ConfigMap" else "secret"
    if way == "volume":
        volume = {"name": "settings", prefix: {"name" if source == "ConfigMap" else "secretName": name}}
        return edit(body, "spec.template.spec.volumes", [volume])
    entry = {f"{prefix}Ref": {"name": name}}
    if way == "env":
        entry = {"name": "LEVEL", "valueFrom": {f"{prefix}KeyRef": {"name": name, "key": "level"}}}
    return edit(body, f"spec.template.spec.containers.0.{way}", [entry])


def restart(kind, name):
    return f"{SYNC}, restart {kind}/{name}", f"warning restart-needed {kind}/{name}"


def stale(name, source, **ways):
    """A workload of each kind reads a ConfigMap or Secret of its own, each in another way."""
    names = {kind: f"{name}-{way.lower()}" for kind, way in sorted(ways.items())}
    readers = [reader(kind, names[kind], source, ways[kind]) for kind in names]
    before, after = (
        [*(settings(n, level, source) for n in names.values()), *readers] for level in ("a", "b")
    )
    ids = [f"{kind}/{names[kind]}" for kind in names]
    dangers = ", ".join(f"warning restart-needed {id}" for id in ids)
    return objects(name, before, after, f"{SYNC}, restart {' '.join(ids)}", dangers)


def claim(name, size="1Gi"):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    return thing("v1", "PersistentVolumeClaim", name, "default", spec=spec)


def database(name):
    template = {"metadata": {"name": "data"}, "spec": claim(name)["spec"]}
    return workload("StatefulSet", name, volumeClaimTemplates=[template])


def volume(name):
    spec = {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteMany"]}
    return thing("v1", "PersistentVolume", name, spec=spec | {"nfs": {"server": "192.0.2.1", "path": "/a"}})


def binding(name):
    role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "view"}
    return thing("rbac.authorization.k8s.io/v1", "RoleBinding", name, "default", roleRef=role)


def two_versions(kind):
    body = crd(kind)
    (first,) = body["spec"]["versions"]
    return edit(body, "spec.versions", [first, first | {"name": "v2", "storage": False}])


def deleted(body):
    @contextlib.contextmanager
    def meanwhile(cluster, minor):
        path = cluster.api.resource(body["apiVersion"], body["kind"]).path(
            "default", body["metadata"]["name"]
        )
        assert cluster.api.request("DELETE", f"{path}?propagationPolicy=Background").ok
        try:
            yield
        finally:
            cluster.load([body], "apply" if minor == 13 else "create")

    return meanwhile


def chart(name, before, after, *verdict, **more):
    before, after = (Part(chart={"version": "1.0.0"} | values) for values in (before, after))
    return Row(name, before, after, Verdict(*verdict or (SYNC,)), **more)


def job(name, tag=1, **spec):
    return workload("Job", name, image=f"example.com/app:{tag}", **spec)


EXPIRED = job("expired", ttlSecondsAfterFinished=60)
MIRRORS = {
    "talos": {"machine": {"kubelet": {"image": "mirror.example.com/kubelet:KUBERNETES"}}},
    "talos-controlplane": {"cluster": {"apiServer": {"image": "mirror.example.com/apiserver:KUBERNETES"}}},
}

OBJECTS = [
    edited(settings("secret-edited", kind="Secret"), "stringData.level", "high"),
    objects("new-namespace", [], [config_map("inside", "new-namespace"), namespace("new-namespace")]),
    objects("custom", *([crd("Widget"), custom("Widget", "custom", size=size)] for size in (1, 2))),
    objects(
        "version-dropped",
        [two_versions("Gizmo")],
        [crd("Gizmo")],
        SYNC,
        "warning crd-version-removed CustomResourceDefinition/gizmos.example.com",
    ),
    Row(
        "file-renamed",
        Part(objects=[settings("file-renamed")]),
        Part(objects=[settings("file-renamed")], suffix="-again"),
        Verdict(SYNC),
    ),
]

NO_CHANGE = [
    Row(
        "comment",
        Part(objects=[settings("commented")], suffix="-file", chart={"level": "low"}),
        Part(objects=[settings("commented")], suffix="-file", chart={"level": "low"}, comment="# why\n"),
        Verdict(),
    ),
    Row(
        "encrypted-again",
        Part(objects=[settings("encrypted-again", kind="Secret")]),
        Part(objects=[settings("encrypted-again", kind="Secret")], comment="# why\n"),
        Verdict(),
    ),
    objects(
        "reordered", [settings("first"), settings("second")], [settings("second"), settings("first")], ""
    ),
    edited(settings("null-added"), "metadata.creationTimestamp", None, ""),
]

IMMUTABLE = [
    edits(
        "defaults-spelt-out",
        (edit(database("version"), f"{CLAIMS}.kind", "PersistentVolumeClaim"), f"{CLAIMS}.apiVersion", "v1"),
        (database("kind"), f"{CLAIMS}.kind", "PersistentVolumeClaim"),
        (database("mode"), f"{CLAIMS}.spec.volumeMode", "Filesystem"),
        (volume("writable"), "spec.nfs.readOnly", False),
    ),
    edited(database("size-respelt"), f"{CLAIMS}.spec.resources.requests.storage", "1024Mi"),
    immutable("volume-moves", (volume("moves"), "spec.nfs.server", "192.0.2.2")),
    immutable(
        "other-fixed-fields",
        (database("grows"), f"{CLAIMS}.spec.resources.requests.storage", "2Gi"),
        (claim("shared"), "spec.accessModes", ["ReadWriteMany"]),
        (binding("other-role"), "roleRef.name", "edit"),
    ),
    immutable("sealed-map", (settings("sealed-map") | {"immutable": True}, "data.level", "high")),
    immutable(
        "sealed-secret",
        (settings("sealed-secret", kind="Secret") | {"immutable": True}, "stringData.level", "high"),
        not_rehearsed="a rehearsal has no key, so it stops with exit 2 and names the stand-in",
    ),
]

IMAGES = [
    images(
        "upgrades", {"newer": ("postgres:15.2", "postgres:16.4"), "named": ("app:stable", "app:edge")}, False
    ),
    images(
        "downgrades",
        {
            "two-numbers": ("postgres:16.4", "postgres:15.2"),
            "with-a-v": ("example.com:5000/app:v1.10.0", "example.com:5000/app:v1.9.3"),
            "flavoured": ("postgres:16-alpine", "postgres:15-alpine"),
            "candidate": ("app:2.0.0", "app:2.0.0-rc.1"),
            "with-a-digest": (f"app:2.1@sha256:{'a1' * 32}", f"app:2.0@sha256:{'b2' * 32}"),
        },
        True,
    ),
]

# Talos 1.12 replaces whole objects, which no Job survives. Later ones touch only a Job that changes.
ALL_JOBS = "delete Job/expired Job/expiring Job/migrate"
JOBS = [
    edited(settings("beside-jobs"), "data.level", "high", f"{SEND}, {ALL_JOBS}, sync", on_13=Verdict(SYNC)),
    edited(
        job("migrate"),
        IMAGE,
        "example.com/app:2",
        f"{SEND}, {ALL_JOBS}, sync",
        "warning immutable-field Job/migrate",
        on_13=Verdict(f"{SEND}, delete Job/migrate, sync", "warning immutable-field Job/migrate"),
    ),
    edited(
        job("expiring", ttlSecondsAfterFinished=60),
        "spec.template.metadata.labels",
        {"new": "label"},
        f"{SEND}, {ALL_JOBS}, sync",
        "note immutable-field Job/expiring",
        on_13=Verdict(f"{SEND}, delete Job/expiring, sync", "note immutable-field Job/expiring"),
    ),
    edited(
        EXPIRED,
        "spec.template.metadata.labels",
        {"new": "label"},
        f"{SEND}, {ALL_JOBS}, sync",
        "note immutable-field Job/expired",
        on_13=Verdict(f"{SEND}, delete Job/expired, sync", "note immutable-field Job/expired"),
        live=deleted(EXPIRED),
        # Only the cluster can tell that the Job is gone, and needs no deleting.
        refined={13: Verdict(SYNC, "note immutable-field Job/expired")},
    ),
    setting(
        "kubernetes-minor",
        Part(kubernetes="v1.34.3"),
        f"wait cp1, {ALL_JOBS}, upgrade Kubernetes",
        on_13=Verdict("wait cp1, upgrade Kubernetes"),
        paste="upgrade",
    ),
]

RESTARTS = [
    stale("map", "ConfigMap", DaemonSet="volume", Deployment="env", StatefulSet="envFrom"),
    stale("secret", "Secret", DaemonSet="env", Deployment="envFrom", StatefulSet="volume"),
    objects(
        "template-too",
        [settings("template-too"), reader("Deployment", "template-too")],
        [settings("template-too", "high"), reader("Deployment", "template-too", image="example.com/app:2")],
    ),
    objects(
        "template-respelt",
        [settings("template-respelt"), reader("Deployment", "template-respelt")],
        [
            settings("template-respelt", "high"),
            reader("Deployment", "template-respelt", pod={"dnsPolicy": "ClusterFirst"}, replicas=2),
        ],
        *restart("Deployment", "template-respelt"),
    ),
    objects(
        "unread-key",
        *(
            [settings("unread-key", other=text), reader("Deployment", "unread-key", way="env")]
            for text in "ab"
        ),
    ),
]

REMOVALS = [
    leaves("map-leaves", settings("map-leaves"), "warning"),
    leaves("namespace-leaves", namespace("namespace-leaves"), "error"),
    leaves("claim-leaves", claim("claim-leaves"), "error"),
    leaves("crd-leaves", crd("Relic"), "error"),
]

CHARTS = [
    chart("chart-bumped", {}, {"version": "1.1.0"}),
    chart(
        "chart-lowered",
        {},
        {"version": "0.9.0"},
        SYNC,
        "warning downgrade",
        # A node holds no chart's version, so `apply` names the image where `diff` names the pin.
        refined=dict.fromkeys((12, 13), Verdict(SYNC, "warning downgrade Deployment/chart-lowered")),
    ),
    chart("chart-values", {}, {"level": "high"}, *restart("Deployment", "chart-values")),
    chart("chart-checksum", {"checksum": True, "level": "low"}, {"checksum": True, "level": "high"}),
    chart(
        "chart-selector",
        {},
        {"app": "other"},
        SYNC,
        "error immutable-field Deployment/chart-selector",
        not_pasted=REJECTED,
    ),
]

GENERATED = [
    chart(
        "generated",
        {"generate": True},
        {"generate": True, "version": "1.1.0"},
        SYNC,
        "error secret-replaced Secret/generated",
    ),
]

PATCH_MANIFESTS = [
    Row(
        "inlined",
        *(Part(inlined=[settings("inlined", v), reader("DaemonSet", "inlined")]) for v in ("low", "high")),
        Verdict(*restart("DaemonSet", "inlined")),
    ),
    Row(
        "downloaded",
        *(Part(downloaded=[workload("Deployment", "downloaded", image=f"app:{tag}")]) for tag in (2, 1)),
        Verdict(SYNC, "warning downgrade Deployment/downloaded"),
    ),
    Row(
        "external",
        Part(external=[settings("external"), namespace("external-space")]),
        Part(external=[settings("external", "high")]),
        Verdict(SYNC, "warning orphaned Namespace/external-space"),
        on_13=Verdict(SYNC, "error pruned Namespace/external-space"),
    ),
    Row(
        "into-a-patch",
        Part(objects=[workload("Deployment", "into-a-patch")]),
        Part(inlined=[workload("Deployment", "into-a-patch")]),
        Verdict(SYNC),
    ),
    Row(
        "no-namespace",
        Part(objects=[workload("Deployment", "no-namespace", None)]),
        Part(inlined=[workload("Deployment", "no-namespace", None)]),
        Verdict(SYNC, "error no-namespace"),
        not_pasted=REJECTED,
    ),
]

MACHINE = [
    setting("sysctl", patch(machine={"sysctls": {"vm.swappiness": "1"}}), "render, apply cp1 w1"),
    setting("worker", patch("talos-worker", machine={"nodeLabels": {"a": "b"}}), "render, apply w1"),
    setting(
        "secret-setting",
        patch("talos-node-w1.sops", machine={"sysctls": {"token": "new"}}),
        "render, apply w1",
        before=patch("talos-node-w1.sops", machine={"sysctls": {"token": "old"}}),
    ),
    setting(
        "list-order",
        patch("talos-worker", machine={"certSANs": ["b.example.com", "a.example.com"]}),
        "render, apply w1",
        before=patch("talos-worker", machine={"certSANs": ["a.example.com", "b.example.com"]}),
    ),
    setting(
        "network",
        patch("talos-worker", machine={"network": {"nameservers": ["192.0.2.1"]}}),
        "render, try w1",
    ),
    setting(
        "file",
        patch("talos-worker", machine={"files": [{"path": "/var/a", "op": "create", "content": "a"}]}),
        "render, apply and reboot w1",
        paste="nodes",
    ),
    setting(
        "etcd",
        patch("talos-controlplane", cluster={"etcd": {"extraArgs": {"snapshot-count": "9"}}}),
        "render, apply and reboot cp1",
    ),
    setting(
        "disk",
        patch("talos-worker", machine={"install": {"disk": "/dev/sdb"}}),
        "render, apply w1",
        "warning needs-reinstall",
    ),
    setting(
        "kube-prism",
        patch(machine={"features": {"kubePrism": {"port": 7446}}}),
        "render, apply cp1 w1, wait cp1, sync",
        paste="objects",
    ),
    setting(
        "no-core-dns",
        patch("talos-controlplane", cluster={"coreDNS": {"disabled": True}}),
        SYNC,
        "warning orphaned Deployment/coredns, warning orphaned",
        on_13=Verdict(SYNC, "error pruned Deployment/coredns, warning pruned"),
        paste="objects",
    ),
    setting(
        "mirror",
        Part(patches=MIRRORS, objects=[settings("mirror")]),
        "render, apply cp1 w1, wait cp1, sync with mirrors",
        paste="objects",
    ),
]

NODES = [
    setting(
        "endpoint",
        Part(settings={"endpoint": "https://127.0.0.1:10"}),
        "render, apply cp1 w1, wait cp1, sync",
        "warning endpoint-changed",
        paste="objects",
    ),
    setting(
        "renamed",
        Part(settings={"nodes": [node("cp9", address=node("cp1")["address"]), node("w1")]}),
        "render, apply cp9",
        "error node-renamed Node/cp9",
        paste="nodes",
    ),
    setting(
        "new-role",
        Part(settings={"nodes": [node("cp1"), node("w1", "controlplane")]}),
        "render, reset w1, install w1",
        "warning needs-reinstall",
        not_pasted="it takes a reset",
    ),
    setting(
        "node-leaves",
        Part(settings={"nodes": [node("cp1")]}, patches={"talos-node-w1.sops": None}),
        "remove w1",
        "warning node-removed",
        not_pasted="it takes a reset",
    ),
]

VERSIONS = [
    setting(
        "kubernetes-and-more",
        Part(kubernetes="v1.33.6", objects=[settings("kubernetes-and-more")]),
        f"{SEND}, upgrade Kubernetes",
        paste="objects",
    ),
    setting("kubernetes-lowered", Part(kubernetes="v1.33.1"), dangers="error downgrade", not_pasted=REFUSED),
    setting(
        "kubernetes-skips", Part(kubernetes="v1.35.0"), dangers="error skipped-minor", not_pasted=REFUSED
    ),
    setting(
        "kubelet-overridden",
        patch("talos-worker", machine={"kubelet": {"image": "ghcr.io/siderolabs/kubelet:v1.33.9"}}),
        dangers="error image-overridden",
        not_pasted=REFUSED,
    ),
    setting(
        "talos-patch",
        Part(talos={12: "v1.12.7", 13: "v1.13.10"}),
        "render, back up, gate, upgrade Talos cp1, upgrade Talos w1, apply cp1 w1",
        not_pasted=NO_UPGRADE,
    ),
    setting(
        "talos-minor",
        Part(talos={12: "v1.13.9", 13: "v1.14.0"}),
        "render, back up, gate, upgrade Talos cp1, upgrade Talos w1, apply cp1 w1",
        not_pasted=NO_UPGRADE,
    ),
    setting(
        "talos-lowered",
        Part(talos={12: "v1.12.5", 13: "v1.13.8"}),
        "render, back up, gate, upgrade Talos cp1, upgrade Talos w1, apply cp1 w1",
        "warning downgrade",
        not_pasted=NO_UPGRADE,
    ),
    setting(
        "schematic",
        Part(settings={"nodes": [node("cp1"), node("w1", schematic="a" * 64)]}),
        "render, back up, upgrade Talos w1, apply w1",
        not_pasted=NO_UPGRADE,
    ),
]


def handed_over(name, before, after, dangers="", not_pasted="it waits for Argo CD"):
    """The row's file leaves bootstrap/, and an Application comes."""
    given = f"render, give Application/{name}, await {name}, apply cp1, wait cp1"
    return Row(
        name,
        Part(objects=before),
        Part(objects=[application(name)], suffix="-app", deployed=after),
        Verdict(f"{given}, sync", dangers),
        on_13=Verdict(f"{given}, release, sync", dangers),
        not_pasted=not_pasted,
    )


MOVING = [claim("handed"), workload("Deployment", "handed")]
HANDOVERS = [
    objects("argo-cd", [APPLICATIONS], [APPLICATIONS], steps=""),
    handed_over("handed", MOVING, MOVING),
    handed_over(
        "handed-in-part",
        [settings("handed-in-part"), claim("handed-in-part")],
        [settings("handed-in-part")],
        "warning handover",
    ),
    handed_over(
        "handed-changed",
        [settings("handed-changed")],
        [settings("handed-changed", "high")],
        "warning handover",
    ),
    handed_over(
        "handed-renamed",
        [workload("Deployment", "handed-renamed")],
        [workload("Deployment", "handed-renamed", app="other")],
        "error immutable-field Deployment/handed-renamed",
        REJECTED,
    ),
]

GROUPS = {
    "handovers": HANDOVERS,
    "objects": [*OBJECTS, *NO_CHANGE, *REMOVALS],
    "fields": [*IMMUTABLE, *IMAGES],
    "restarts": RESTARTS,
    "sources": [*CHARTS, *PATCH_MANIFESTS],
    "generated": GENERATED,
    "jobs": JOBS,
    "nodes": [*MACHINE, *NODES, *VERSIONS],
}
TABLE = [row for group in GROUPS.values() for row in group]
