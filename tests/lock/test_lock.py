"""Writing the lock, and holding every command to it."""

import hashlib
from pathlib import Path

import pytest

import talosmith
from support import apps, charts
from talosmith.model.charts import ChartRef
from talosmith.model.errors import DownloadError
from talosmith.programs import sources
from talosmith.repo.repository import Repository

LOCK = "bootstrap/sources.lock"
CHART, OTHER_CHART = charts.archive("app"), charts.archive("app", defaults="other: true")
HALF = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}\n"
WHOLE = HALF + "---\n" + HALF.replace("name: a", "name: b")
URL = "http://127.0.0.1:9/crds.yaml"


def entries(repo):
    """Each digest, by the chart's name and version or the manifest's file name."""
    rows = [line.split() for line in repo.read(LOCK).splitlines() if "sha256:" in line]
    return {" ".join(r[1:3]) if r[0] == "chart" else r[1].rpartition("/")[2]: r[-1][7:] for r in rows}


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def delete_entry(repo, word):
    repo.write(LOCK, "".join(line for line in repo.read(LOCK).splitlines(True) if word not in line))


def add_app(repo, url="http://127.0.0.1:9"):
    source = {"repoURL": url, "chart": "shop", "targetRevision": "1.0.0"}
    apps.hand_over(repo, apps.application("shop", "shop", source=source))


@pytest.fixture
def served(repo, web, no_key):
    web.add_chart("app", "1.0.0", CHART)
    web.routes["/crds.yaml"] = WHOLE.encode()
    repo.write("bootstrap/app-values.yaml", charts.pin("app", url=web.url))
    repo.configure(externalManifests={"crds": f"{web.url}/crds.yaml"})


@pytest.fixture
def locked(repo, no_key):
    """A vendored chart and a vendored manifest, in a committed lock."""
    repo.chart("app")
    repo.vendor_manifest(URL, WHOLE)
    repo.configure(externalManifests={"crds": URL})
    repo.run("lock").expect(0, "2 sources")
    repo.commit()


def test_it_lists_all_that_vendor_copies_and_no_secret(repo, locked):
    repo.vendor_chart("shop")
    add_app(repo)
    for name in ("patch", "app", "marker"):
        repo.vendor_manifest(f"http://127.0.0.1:9/{name}.yaml", HALF.replace("name: a", f"name: {name}"))
    repo.write("deploy/files/kustomization.yaml", "resources: [http://127.0.0.1:9/app.yaml]")
    repo.talos("cluster: {extraManifests: [http://127.0.0.1:9/patch.yaml]}")
    hidden = "cluster: {network: {cni: {name: custom, urls: [http://127.0.0.1:9/marker.yaml]}}}"
    repo.write(".sops.yaml", f"creation_rules: [{{age: {repo.recipient}, encrypted_regex: urls}}]")
    repo.encrypt("bootstrap/talos-controlplane.sops.yaml", hidden)

    repo.run("lock").expect(0, "added chart shop 1.0.0", "5 sources")
    repo.run("vendor", repo.out).expect(0, "5 files")

    assert entries(repo).keys() == {"app 1.0.0", "shop 1.0.0", "crds.yaml", "patch.yaml", "app.yaml"}
    assert set(entries(repo).values()) == {sha256(p.read_bytes()) for p in repo.out.rglob("*.*")}


def test_a_republished_chart_is_refused_until_its_line_is_deleted(repo, web, served):
    repo.run("lock", offline=False).expect(0)
    before = repo.read(LOCK)
    web.routes["/app-1.0.0.tgz"] = OTHER_CHART

    repo.run("lock", offline=False).expect(2, f"{LOCK}:4", "the download of", "delete this line")

    assert repo.read(LOCK) == before
    assert "other" not in str(repo.objects("--keyless"))
    delete_entry(repo, "chart app")
    repo.run("lock", offline=False).expect(0)
    assert entries(repo)["app 1.0.0"] == sha256(OTHER_CHART)


def test_a_cached_copy_that_was_cut_short_is_neither_locked_nor_used(repo, web, served):
    repo.run("vendor", repo.out, offline=False).expect(0)
    (cached,) = Path.home().rglob("*-crds.yaml")
    cached.write_text(HALF)
    repo.run("lock", offline=False).expect(0)
    assert entries(repo)["crds.yaml"] == sha256(WHOLE.encode())
    cached.write_text(HALF)

    repo.run("vendor", repo.out).expect(2, "the cached copy of", "without --offline")
    web.routes["/crds.yaml"] = 500
    repo.run("vendor", repo.out, offline=False).expect(2, "the cached copy of", "answered 500")
    web.routes["/crds.yaml"] = WHOLE.encode()
    repo.run("vendor", repo.out, offline=False).expect(0)

    assert cached.read_text() == WHOLE


def test_a_failure_writes_nothing(repo, web, served):
    repo.vendor_manifest(f"{web.url}/crds.yaml", HALF)
    repo.run("lock", offline=False).expect(2, "the vendored copy of")
    web.routes["/crds.yaml"] = 404

    repo.run("lock", offline=False).expect(2, "answered 404", "was not written")

    assert not (repo.root / LOCK).exists()


def test_a_manifest_behind_a_login_is_left_out(repo, no_key):
    repo.talos(f"cluster: {{extraManifests: [{URL}], extraManifestHeaders: {{Authorization: x}}}}")

    repo.run("lock").expect(0, "needs a login", "0 sources")


def test_only_entries_that_are_known_to_be_unused_are_dropped(repo, locked):
    repo.vendor_chart("shop")
    add_app(repo)
    repo.run("lock").expect(0, "3 sources")
    repo.write(LOCK, saved := b"\xef\xbb\xbf" + repo.read(LOCK).replace("\n", "\r\n").encode())

    repo.write("bootstrap/argocd.yaml", "kind: [")
    repo.run("lock").expect(0, "kept 1 line", "bootstrap/argocd.yaml")
    repo.remove("bootstrap/argocd.yaml")
    repo.write("deploy/far/kustomization.yaml", "resources: [http://127.0.0.1:9/base.git]")
    repo.run("lock").expect(0, "kept 1 line", "deploy/far/kustomization.yaml")
    assert (repo.root / LOCK).read_bytes() == saved

    repo.remove("deploy/far/kustomization.yaml")
    repo.run("lock").expect(0, "dropped chart shop 1.0.0", "2 sources")


@pytest.mark.parametrize("changed", ["chart", "manifest"])
def test_other_bytes_stop_every_command(repo, locked, cluster, changed):
    if changed == "chart":
        repo.vendor_chart("app", defaults="other: true")
    else:
        repo.vendor_manifest(URL, HALF)
    repo.configure(check={"ignore": [{"rule": "unread"}]})
    token = cluster.file(cluster.server.token)
    access = ["--server", cluster.url, "--ca", cluster.ca_file, "--token-file", token]

    for command in (
        ["render", repo.out, "--keyless", "--as=manifests"],
        ["vendor", repo.out],
        ["lock"],
        ["check"],
        ["diff"],
        ["rehearse"],
        ["drift", *access],
        ["status", *access],
    ):
        outcome = repo.run(*command).expect(2, LOCK)
        assert outcome.text.count("differs from the lock") == 1, outcome.text
    with pytest.raises(talosmith.TalosmithError, match="differs from the lock"):
        talosmith.render(repo.root, keyless=True, form="patch", offline=True)


def test_an_apps_chart_is_held_to_it(repo, no_key):
    repo.vendor_chart("shop")
    add_app(repo)
    repo.run("lock").expect(0)
    repo.vendor_chart("shop", defaults="other: true")

    for command in ("check", "rehearse", "lock"):
        repo.run(command).expect(2, "the vendored copy of the chart shop 1.0.0 differs")


def test_a_bump_is_one_note_and_only_with_a_lock(repo, locked):
    repo.chart("app", version="2.0.0")
    repo.chart("second")
    both = "the chart app 2.0.0, the chart second 1.0.0"

    for command, code in (("check", 0), ("diff", 1)):
        (note,) = repo.run(command, "--format=json").expect(code).of("unlocked")
        assert (note["severity"], both in note["message"]) == ("note", True)
    repo.render("--keyless", "--as=manifests").expect(0, both)
    repo.commit()
    repo.run("diff").expect(0, "No differences", both)

    repo.remove(LOCK)
    outcome = repo.run("diff", "--format=json").expect(1, "the lock is removed")
    assert not outcome.of("unlocked")


def test_diff_holds_each_side_to_its_own_lock(repo, locked):
    repo.vendor_chart("app", defaults="other: true")
    delete_entry(repo, "chart app")
    repo.run("lock").expect(0)

    (danger,) = repo.run("diff", "--format=json").expect(1).of("lock-changed")
    assert "chart app 1.0.0" in danger["message"]

    repo.vendor_manifest(URL, HALF)
    repo.configure(externalManifests={})
    repo.write("bootstrap/app-values.yaml", charts.pin("app") + "a: 1")
    failures = repo.run("diff", "--format=json").expect(2).of("not-compared")
    assert [failure["message"][:26] for failure in failures] == ["at HEAD: the vendored copy"] * 2


def test_a_conflict_stops_the_commands(repo, locked):
    repo.write(LOCK, repo.read(LOCK) + "=======\n")

    for command, code in ((["lock"], 2), (["add", "x"], 2), (["diff"], 2), (["check", "--quick"], 1)):
        repo.run(*command).expect(code, f"{LOCK}:7", "merge conflict")


def test_add_keeps_an_existing_lock_current(repo, no_key):
    def add(name, *flags):
        return repo.run("add", name, "--repo=http://127.0.0.1:9", "--version=1.0.0", *flags)

    for name in ("first", "app", "shop"):
        repo.vendor_chart(name)
    add("first").expect(0)
    assert not (repo.root / LOCK).exists()
    repo.run("lock").expect(0)

    add("app").expect(0, f"changed {LOCK}")
    add("shop", "--to=deploy").expect(0, f"changed {LOCK}")

    assert "added" not in repo.run("lock").expect(0, "3 sources").out
    add("absent").expect(0, "the chart absent 1.0.0 is not locked")
    repo.run("add", "gateway-api").expect(0, "the external manifest gateway-api is not locked")
    repo.vendor_chart("app", defaults="other: true")
    add("again", "--chart=app").expect(2, "differs from the lock")
    assert not (repo.root / "bootstrap/again-values.yaml").exists()


def test_helm_reads_the_bytes_that_were_verified(repo, locked):
    repository, file = Repository.open(repo.root), repo.vendor / "app-1.0.0.tgz"
    verified = file.read_bytes()
    chart = sources.Sources(offline=True).held_to(repository.lock).chart(repository.releases["app"].ref)

    file.write_bytes(OTHER_CHART)

    assert (archive := chart.archive).read_bytes() == verified
    del chart
    assert not archive.parent.exists()


def test_a_chart_past_the_limit_is_not_called_damaged(repo, monkeypatch):
    monkeypatch.setattr(sources, "MAX_CHART_BYTES", 1 << 20)
    repo.vendor_chart("app", files={"big.txt": "x" * (1 << 20)})

    with pytest.raises(DownloadError, match="limit of 1 MiB when unpacked"):
        sources.Sources(offline=True).chart(ChartRef("http://127.0.0.1:9", "app", "1.0.0"))
