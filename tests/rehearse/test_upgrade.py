"""The same change, rolled out by Talos 1.12 and by 1.13."""

import pytest

from support.leaks import spellings
from support.manifests import application, config_map, crd, custom, namespace, stream, thing, workload

URL = "https://example.com/extra.yaml"
MARKER = "marker-plain-41d0"


def write(repo, new):
    """One of the two revisions."""
    data = {"key": MARKER + "x" * new}
    objects = [
        workload("Deployment", "bumped", image=f"example.com/app:{new}"),
        workload("Deployment", "reselected", app=f"app{new}"),
        workload("Job", "migrate", image=f"example.com/app:{new}"),
        workload("Job", "expiring", image=f"example.com/app:{new}", ttlSecondsAfterFinished=60),
        workload("Job", "same-job"),
        thing("v1", "Secret", "sealed", "default", immutable=True, stringData=data),
        thing("v1", "Service", "same-service", "default", spec={"ports": [{"port": 80}]}),
        crd("Widget", ("size", "depth")[: new + 1]),
        custom("Widget", "new-field", **({"depth": 1} if new else {})),
        namespace("tightened", "baseline" if new else "privileged"),
        workload("DaemonSet", "agent", "tightened", pod={"hostPID": True}),
        config_map("orphan", "dropped"),
        application("site", "CreateNamespace=true"),
    ]
    if new:
        objects += [
            crd("Gadget"),
            custom("Gadget", "new-kind"),
            config_map("a/b"),
            config_map("typo", dta={}),
        ]
    else:
        objects += [namespace("dropped"), config_map("removed"), config_map("moved")]
        objects += [workload("Job", "expired", ttlSecondsAfterFinished=0)]
    repo.write("bootstrap/objects.yaml", stream(*objects))
    hook = workload("Job", "hook", None, image=f"example.com/app:{new}")
    hook["metadata"]["annotations"] = {"argocd.argoproj.io/hook": "PreSync"}
    site = [
        hook,
        thing("v1", "Secret", "site-secret", stringData={"key": MARKER, **({"pin": 8675309} if new else {})}),
        *[thing("v1", "ConfigMap", "odd-annotations", annotations=["a"])] * new,
        workload("Deployment", "site-bumped", None, image=f"example.com/app:{new}"),
        workload("Deployment", "site-reselected", None, app=f"app{new}"),
        config_map("moved") if new else workload("Deployment", "site-removed", None),
    ]
    repo.write("deploy/site/all.yaml", stream(*site))


@pytest.fixture(scope="module", params=["v1.12.6", "v1.13.9"])
def run(request, new_repo):
    repo = new_repo()
    repo.talos(talos=request.param)
    repo.configure(configVersion="v1.12", externalManifests={"extra": URL})
    repo.vendor_manifest(URL, stream(config_map("unplaced", None)).decode())
    write(repo, 0)
    repo.commit()
    write(repo, 1)
    before = repo.git("status", "--porcelain")
    outcome = repo.run("--vendor", repo.vendor, "rehearse", "--base", "HEAD", "--format", "json")
    assert repo.git("status", "--porcelain") == before
    return outcome.expect(1, f"the upgrade from HEAD for Talos {request.param}")


@pytest.mark.parametrize(
    ("name", "by_put", "by_apply"),
    [
        ("bumped", "", ""),
        ("same-service", "", ""),
        ("new-kind", "", ""),
        ("reselected", "immutable error", "immutable error"),
        ("sealed", "immutable error", "immutable error"),
        ("migrate", "immutable warning", "immutable warning"),
        ("expiring", "immutable note", "immutable note"),
        ("same-job", "immutable warning", ""),
        ("new-field", "", "unknown-field error"),
        ("typo", "unknown-field error", "unknown-field error"),
        ("a/b", "rejected error", "rejected error"),
        ("unplaced", "rejected error", "rejected error"),
        ("agent", "pod-security error", "pod-security error"),
        ("removed", "left-behind note", "pruned note"),
        ("moved", "handover note", "handover note"),
        ("dropped", "left-behind note", "pruned error"),
        ("expired", "", ""),
        ("hook", "", ""),
        ("site-secret", "rejected error", "rejected error"),
        ("odd-annotations", "rejected error", "rejected error"),
        ("site-bumped", "", ""),
        ("site-reselected", "immutable error", "immutable error"),
        ("site-removed", "pruned warning", "pruned warning"),
    ],
)
def test_what_becomes_of_each_object(run, about, name, by_put, by_apply):
    found = ", ".join(f"{each['rule']} {each['severity']}" for each in about(run, name))
    assert found == (by_put if "v1.12.6" in run.out else by_apply)


def test_an_immutable_field_is_named_without_the_servers_dump_of_it(run, about):
    (finding,) = about(run, "reselected")
    assert finding["path"] == "/spec/selector"
    assert finding["message"].startswith(
        "the server rejects it: spec.selector: field is immutable\n`upgrade-k8s`"
    )


def test_neither_the_old_nor_the_new_data_of_a_secret_shows(run, about):
    assert "cannot unmarshal number" in about(run, "site-secret")[0]["message"]
    assert not [each for each in (*spellings(MARKER), "8675309") if each in run.text]
