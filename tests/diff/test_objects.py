import shutil
from pathlib import Path

import pytest

from support.commands import program, talosmith
from support.leaks import LeakWatch
from talosmith.model import yaml

APP = """\
    {{- range list "a" "b" "c" }}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: {{ . }}
      labels: {helm.sh/chart: app-{{ $.Chart.Version }}}
      annotations: {nonce: n{{ randAlphaNum 20 }}}
    spec:
      template: {spec: {containers: [{name: app, image: "example.com/app:{{ $.Chart.Version }}"}]}}
    {{- end }}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: random-{{ randAlpha 12 | lower }}}
"""
BUNDLE = "bootstrap/talos-secrets.sops.yaml"


def thing(kind, name, api="v1", **fields):
    return "---\n" + yaml.dump({"apiVersion": api, "kind": kind, "metadata": {"name": name}, **fields})


def crd(*versions, **properties):
    schema = {"openAPIV3Schema": {"properties": properties}}
    spec = {"group": "example.com", "scope": "Cluster", "names": {"kind": "Widget"}}
    spec["versions"] = [{"name": each, "schema": schema} for each in versions]
    return thing("CustomResourceDefinition", "widgets.example.com", "apiextensions.k8s.io/v1", spec=spec)


def diff(repo, *flags):
    return repo.run("diff", "--format", "json", *flags)


def said(outcome, rule):
    return [each["message"] for each in outcome.of(rule)]


def test_a_bump_is_folded_and_touches_nothing(repo, no_key):
    repo.chart("app", APP)
    repo.chart("other")
    repo.commit()
    (repo.vendor / "other-1.0.0.tgz").unlink()  # it cannot differ, so it is not needed
    repo.chart("app", APP, version="1.1.0")
    files = {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}
    outcome = diff(repo).expect(1)
    where = "in Deployment/a, Deployment/b, Deployment/c"
    assert [each["message"] for each in outcome.findings if each["rule"] != "roll-out"] == [
        "chart app: 1.0.0 -> 1.1.0",
        f"example.com/app: 1.0.0 -> 1.1.0 {where}",
        f'label helm.sh/chart: "app-1.0.0" -> "app-1.1.0" {where}',
    ]
    full = diff(repo, "--full")
    assert len(full.of("image-changed")) == len(full.of("object-changed")) == 3
    assert files == {path: path.read_bytes() for path in repo.root.rglob("*") if path.is_file()}


def test_comments_and_random_fields_are_no_difference(repo):
    repo.chart("app", APP)
    repo.commit()
    for path in ("app-values.yaml", "talos.yaml", "cluster.yaml"):
        repo.write(f"bootstrap/{path}", "# why\n" + repo.read(f"bootstrap/{path}"))
    assert diff(repo).expect(0).findings == []
    repo.chart("app", APP, values="unused: 1\n")
    assert diff(repo).expect(0, "Left out 3 fields").findings == []


def test_summaries_line_diffs_and_dangers(repo):
    def write(n, *more):
        lines = "".join(f"line {i}\n" for i in range(20))
        source = {"path": "bootstrap", "directory": {"include": f"{n}.yaml"}}
        objects = [
            thing("ConfigMap", "c", data={"text": f"{lines}value {n}\n", "json": f'["{"x" * 400}", {n}, 0]'}),
            thing("Job", "j", "batch/v1", spec={"template": {"spec": {"hostname": f"h{n}"}}}),
            thing("Application", "apps", "argoproj.io/v1alpha1", spec={"source": source}),
        ]
        repo.write("bootstrap/things.yaml", "".join([*objects, *more]))

    write(1, crd("v1", "v0"), thing("Namespace", "gone"), thing("Secret", "s"))
    repo.commit()
    write(2, crd("v1", size={"type": "integer"}), thing("Secret", "s", type="Opaque"))
    outcome = diff(repo).expect(
        1, "version v0 removed; 1 schema field added", " line 19\\n-value 1\\n+value 2"
    )
    assert "- 1,\\n+ 2," in outcome.out
    assert "line 3" not in outcome.out
    assert [(each["rule"], each["object"]["name"]) for each in outcome.findings[:4]] == [
        ("immutable-field", "j"),
        ("orphaned", "gone"),
        ("merge-first", "apps"),
        ("crd-version-removed", "widgets.example.com"),
    ]
    repo.configure(configVersion="v1.12")
    repo.talos(talos="v1.13.2")
    assert said(diff(repo), "pruned") == ["`upgrade-k8s` will prune it, and with it everything in it"]


def test_a_namespace_that_an_unchanged_chart_needs_is_not_removed(repo):
    repo.chart("one")
    repo.chart("two")
    repo.configure(charts={"two": {"namespace": "one"}})
    repo.commit()
    repo.remove("bootstrap/one-values.yaml")
    assert [each["object"]["kind"] for each in diff(repo).expect(1).of("object-removed")] == ["ConfigMap"]


@pytest.mark.parametrize("verb", ["changed", "changed or re-encrypted"])
@pytest.mark.parametrize("broken", [False, True])
def test_a_secret_shows_as_changed_and_nothing_more(repo, tmp_path, request, broken, verb):
    if verb != "changed":
        request.getfixturevalue("no_key")
    template = thing("ConfigMap", "c") + "data: {url: 'pw={{ .Values.password }}'}\n"

    def write(marker, version, text):
        repo.chart(
            "app", text, values=f"password: {marker}\nsecretUnused: {version}\n", secret=True, version=version
        )
        repo.talos(f"machine:\n  sysctls:\n    token: {marker}\n", secret=True)

    write("MARKER-old-value", "1.0.0", template)
    repo.commit()
    write("MARKER-new-value", "1.0.1", "{{ fail .Values.password }}" if broken else template)
    watch = LeakWatch(tmp_path, "MARKER-old-value", "MARKER-new-value")
    for flags in ([], ["--debug", "--full"]):
        outcome = watch.run("-C", repo.root, "--offline", "diff", *flags).expect(
            1 + broken,
            f"secretUnused in bootstrap/app-values.sops.yaml: {verb}\n",
            f"machine.sysctls.token: {verb}\n",
        )
        assert (f"data.url: {verb}\n" in outcome.out) != broken
        assert "pw=" not in outcome.out


def test_the_bundle(repo, monkeypatch):
    repo.write("bootstrap/apiserver-ca.crt", "one\n")
    repo.commit()
    other = program("age-keygen", "-y", stdin=program("age-keygen")).strip()
    repo.edit(".sops.yaml", repo.recipient, f"{repo.recipient},{other}")
    program("sops", "updatekeys", "--yes", BUNDLE, cwd=repo.root)
    assert other in repo.read(BUNDLE)
    diff(repo).expect(0)
    repo.encrypt(BUNDLE, repo.decrypt(BUNDLE))
    diff(repo).expect(0)
    monkeypatch.delenv("SOPS_AGE_KEY_FILE")
    assert diff(repo).expect(1, "unless it was only re-encrypted").findings[0]["severity"] == "warning"
    repo.write("bootstrap/apiserver-ca.crt", "two\n")
    assert diff(repo).expect(1, "makes this a different cluster").findings[0]["severity"] == "error"


def test_external_manifests_and_those_in_a_patch(repo):
    def write(n):
        repo.configure(externalManifests={"crds": f"http://127.0.0.1:9/{n}.yaml"})
        inline = {"name": "own", "contents": thing("Secret", "s", stringData={"k": f"clear-{n}"})}
        repo.talos(yaml.dump({"cluster": {"inlineManifests": [inline]}}))

    write(1)
    repo.commit()
    write(2)
    outcome = diff(repo).expect(
        1, "9/1.yaml -> http://127.0.0.1:9/2.yaml", "were not compared", "upgrade-k8s"
    )
    assert said(outcome, "object-changed") == ["data.k: changed"]
    repo.vendor_manifest("http://127.0.0.1:9/1.yaml", crd("v1"))
    repo.vendor_manifest("http://127.0.0.1:9/2.yaml", crd("v1", "v2"))
    assert "not compared" not in diff(repo).expect(1, "version v2 added").out


def test_bases_that_are_empty_unknown_or_not_fetched(repo, tmp_path):
    repo.write("bootstrap/things.yaml", thing("ConfigMap", "c"))
    repo.git("init", "-q", "-b", "main")
    repo.git("commit", "-q", "--allow-empty", "-m", "start")
    assert len(diff(repo).expect(1, "everything is added", "talosctl bootstrap").of("object-added")) == 1
    diff(repo, "--base", "origin/next").expect(2, "git fetch origin next")
    repo.commit()
    repo.git("clone", "-q", "--depth=1", f"file://{repo.root}", tmp_path / "shallow")
    talosmith("-C", tmp_path / "shallow", "--offline", "diff", "--base", "HEAD^").expect(2, "--unshallow")


def test_adopting_never_plans_an_install(repo):
    cluster = repo.read("bootstrap/cluster.yaml")
    repo.remove("bootstrap/cluster.yaml")
    repo.write("bootstrap/old.yaml", thing("ConfigMap", "old"))
    repo.commit()
    repo.remove("bootstrap/talos.yaml")
    repo.commit()
    repo.talos()
    repo.write("bootstrap/cluster.yaml", cluster)
    repo.write("bootstrap/new.yaml", thing("ConfigMap", "new"))
    for base, added in (("HEAD^", ["new"]), ("HEAD", ["new", "old"])):
        outcome = diff(repo, "--base", base).expect(1)
        assert outcome.findings[0]["rule"] == "adoption"
        assert [each["object"]["name"] for each in outcome.of("object-added")] == added
        assert "--insecure" not in outcome.out


def test_each_changed_file_of_argo_cds_is_named(repo):
    repo.configure(skip=["repos.yaml"])
    for path in ("bootstrap/repos.yaml", "deploy/a/gone.yaml", "deploy/a/comment.yml"):
        repo.write(path, thing("ConfigMap", "a"))
    repo.write("deploy/a/logo.png", b"\xff\x00")
    repo.write(".gitignore", "*.tgz\n")
    repo.commit()
    repo.write("deploy/a/comment.yml", "# why\n" + thing("ConfigMap", "a"))
    repo.write("deploy/a/ignored.tgz", "a")
    diff(repo).expect(0)
    repo.remove("deploy/a/gone.yaml")
    for path in ("bootstrap/repos.yaml", "deploy/b c/new.yaml"):
        repo.write(path, thing("ConfigMap", "b"))
    outcome = diff(repo).expect(1)
    assert [each["app"] for each in outcome.of("object-added")] == ["repos.yaml", "b c"]
    assert said(outcome, "roll-out") == []
    assert said(outcome, "deploy-changed") == [
        "bootstrap/repos.yaml: changed",
        "deploy/a/gone.yaml: removed",
        "deploy/b c/new.yaml: added",
    ]


def test_the_real_cilium_bump_fits_one_screen(repo, public_charts):
    shutil.rmtree(repo.root / "bootstrap")
    shutil.copytree(Path(__file__).parents[2] / "bootstrap", repo.root / "bootstrap")
    repo.edit("bootstrap/cilium-values.yaml", "1.20.0", "1.19.6")
    repo.commit()
    repo.edit("bootstrap/cilium-values.yaml", "1.19.6", "1.20.0")
    outcome = repo.run("diff", "--vendor", public_charts, "--format", "markdown")
    outcome.expect(1, "quay.io/cilium/cilium: v1.19.6 \u2192 v1.20.0", "no danger found")
    unfolded = "".join(part.rpartition("</details>")[2] for part in outcome.out.split("<details>"))
    assert len([line for line in unfolded.splitlines() if line.strip()]) <= 35


def test_an_encrypted_inline_manifest_is_a_difference(repo, no_key):
    repo.commit()
    patch = yaml.dump({"cluster": {"inlineManifests": [{"name": "own", "contents": thing("Secret", "s")}]}})
    repo.encrypt("bootstrap/talos-controlplane.sops.yaml", patch, "--encrypted-regex=^contents$")
    diff(repo).expect(1, "is added; it is encrypted", "upgrade-k8s")
    repo.commit()
    repo.encrypt("bootstrap/talos-controlplane.sops.yaml", patch, "--encrypted-regex=^contents$")
    diff(repo).expect(1, "changed or re-encrypted", "upgrade-k8s")


def test_the_login_in_a_manifests_url_stays_out_of_reports(repo):
    repo.commit()
    repo.configure(externalManifests={"crds": "http://me:hunter2@127.0.0.1:9/crds.yaml"})

    for command in ("diff", "check"):
        text = repo.run(command).text
        assert "http://127.0.0.1:9/crds.yaml" in text
        assert "hunter2" not in text


def test_without_any_commit_the_way_out_is_to_make_one(repo):
    repo.commit()
    repo.run("diff", "--base", "nonesuch").expect(2, "check its spelling")
    repo.git("update-ref", "-d", "HEAD")
    repo.run("diff", "--base", "main").expect(2, "make a first commit")
