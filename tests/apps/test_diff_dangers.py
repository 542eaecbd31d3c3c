"""An app's dangers follow its sync policy. Each app here is one case."""

import pytest

from support.apps import GIT, application, application_set, crd, hand_over, save, thing
from talosmith.commands.diff.pins import is_downgrade

PRUNES = {"automated": {"prune": True}}
FINALIZER = {"finalizers": ["resources-finalizer.argocd.argoproj.io"]}
KEPT = thing("ConfigMap", "kept")


def app(name, policy=PRUNES, metadata=None, path=None):
    body = application(name, path or name, source={"repoURL": GIT, "path": f"apps/{path or name}"})
    body["spec"]["syncPolicy"] = policy
    body["metadata"] |= metadata or {}
    return body


def options(text):
    return {"annotations": {"argocd.argoproj.io/sync-options": text}}


def claim(metadata=None, storage_class="a", namespace=None):
    spec = {"storageClassName": storage_class}
    return thing("PersistentVolumeClaim", "data", namespace, metadata=metadata or {}, spec=spec)


def workload(kind="Deployment", label="a", image="web:2.0", metadata=None):
    container = {"name": "c", "image": image, "envFrom": [{"configMapRef": {"name": "kept"}}]}
    spec = {"selector": {"matchLabels": {"a": label}}, "template": {"spec": {"containers": [container]}}}
    return thing(
        kind, "w", api="batch/v1" if kind == "Job" else "apps/v1", metadata=metadata or {}, spec=spec
    )


def dangers(repo):
    found = {}
    for each in repo.run("diff", "--format", "json").expect(1).findings:
        assert each["rule"] != "roll-out"
        if each["severity"] != "note":
            found.setdefault(each["app"], []).append(f"{each['severity']} {each['rule']}: {each['message']}")
    return found


def expect(found, wanted):
    assert found.keys() == wanted.keys(), found
    for name, fragments in wanted.items():
        (text,) = found[name]
        assert all(fragment in text for fragment in fragments.split(" ... ")), (name, text)


def test_objects_that_leave_or_change(repo):
    hook = {"annotations": {"argocd.argoproj.io/hook": "PreSync"}}
    force, replace = options("Force=true,Replace=true"), options("Replace=true")
    cases = {
        "claim": ([claim()], [], "error pruned ... its data"),
        "namespace": ([thing("Namespace", "n")], [], "error pruned ... everything in it"),
        "crd": ([crd("example.com", "Thing")], [], "error pruned ... every object of that kind"),
        "lesser": ([thing("Service", "a"), thing("Service", "b")], [], "warning pruned ... Service/lesser/b"),
        "by-hand": ([claim()], [], "warning orphaned ... only when asked"),
        "spared": ([claim(options("Prune=false"))], [], "warning orphaned ... Prune=false"),
        "only-on-deletion": ([claim(options("Delete=false"))], [], "error pruned"),
        "hook-leaves": ([workload("Job", metadata=hook)], [], None),
        "hook": ([workload("Job", metadata=hook)], [workload("Job", image="web:3.0", metadata=hook)], None),
        "job": ([workload("Job")], [workload("Job", image="web:3.0")], "error immutable-field"),
        "selector": ([workload()], [workload(label="b")], "error immutable-field: spec.selector"),
        "replaced": (
            [workload()],
            [workload(label="b", metadata=replace)],
            "error immutable-field ... refuse",
        ),
        "forced": ([workload()], [workload(label="b", metadata=force)], "warning immutable-field ... again"),
        "forced-claim": ([claim()], [claim(force, "b")], "error immutable-field ... loses its data"),
        "older": ([workload()], [workload(image="web:1.0")], "warning downgrade"),
        "stale": ([workload()], [workload(), KEPT | {"data": {"a": "b"}}], "warning restart-needed"),
        "giver": ([claim(namespace="shared")], [], None),
        "taker": ([], [claim(namespace="shared")], None),
    }
    hand_over(repo, *(app(name, {} if name == "by-hand" else PRUNES) for name in cases))
    for side in (0, 1):
        if side:
            repo.commit()
        for name, case in cases.items():
            save(repo, f"apps/{name}/all.yaml", *([] if name == "stale" and side else [KEPT]), *case[side])

    expect(dangers(repo), {name: case[2] for name, case in cases.items() if case[2]})
    text = repo.run("diff").out
    assert "objects move from the app giver to the app taker" in text
    assert "shared/data" not in text


def test_apps_that_are_removed_or_renamed(repo):
    def generating(name, names, **policy):
        body = application_set(
            {"list": {"elements": [{"n": n} for n in names]}}, "{{n}}", "apps/{{n}}", go=False
        )
        body["metadata"]["name"] = name
        body["spec"]["syncPolicy"] = policy
        return body

    def sets(*suffixes):
        yield generating("usual", [f"generated{s}" for s in suffixes])
        yield generating("careful", [f"preserved{s}" for s in suffixes], preserveResourcesOnDeletion=True)

    hand_over(repo, app("root"), app("timid", {"automated": {}}))
    removed = [app(name, metadata=FINALIZER) for name in ("final", "old-name", "spared", "parent")]
    save(repo, "apps/root/all.yaml", *removed, app("plain"), *sets(""), generating("gone", ["of-gone"]))
    save(repo, "apps/timid/all.yaml", KEPT, app("unpruned", metadata=FINALIZER))
    save(repo, "apps/parent/all.yaml", app("child", metadata=FINALIZER))
    save(repo, "apps/spared/all.yaml", claim(options("Delete=false")), crd("example.com", "Thing"))
    for name in ("final", "old-name", "plain", "generated", "preserved", "of-gone", "unpruned", "child"):
        save(repo, f"apps/{name}/all.yaml", claim())
    repo.commit()
    save(repo, "apps/root/all.yaml", app("new-name", path="old-name"), *sets())
    save(repo, "apps/timid/all.yaml", KEPT)

    deletes = "error pruned ... its finalizer deletes PersistentVolumeClaim"
    stays = "warning orphaned ... its objects stay"
    found = dangers(repo)
    expect(
        found,
        dict.fromkeys(("final", "generated", "of-gone", "child"), deletes)
        | dict.fromkeys(("plain", "preserved", "spared"), stays)
        | {
            "old-name": f"{deletes} ... renamed to new-name",
            "parent": "warning pruned ... Application/default/child",
            "unpruned": "warning orphaned ... timid prunes only when asked ... deleting it deletes",
        },
    )


@pytest.mark.parametrize(
    ("before", "after", "back"),
    [
        ("2026.8.20-g58e88a910969", "2026.8.20-g3c8252b26252", False),
        ("2026.8.20-g3c8252b26252", "2026.8.9-g58e88a910969", True),
        ("1.0.0-20260820", "1.0.0-20260809", True),
    ],
)
def test_a_commit_hash_in_a_version_has_no_order(before, after, back):
    assert is_downgrade(before, after) is back
