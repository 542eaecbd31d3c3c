"""cluster.yaml, pins, and files as people save them."""

import codecs

import pytest

from support import charts
from support.workspace import talos_pins

PIN = charts.pin("app")
SOURCE, VERSION = PIN.splitlines(keepends=True)
VALUES = "a: {b: 1}\nc: {b: 1, d: 2}\n"
SECRET = "---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: extra\nstringData:\n  key: value\n"


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("node: []", 3, "did you mean 'nodes'?"),
        ("charts:\n  app:\n    namespce: a", 5, "did you mean 'namespace'?"),
        ("charts: {ap: {}}", 3, "the chart ap has no bootstrap/ap-values.yaml"),
        ("skip:\n  - gone.yaml", 4, "`skip` names gone.yaml"),
        ("configVersion: 1.10", 3, "put it in quotes"),
        ("nodes: [{name: a, role: control-plane}]", 3, "did you mean 'controlplane'?"),
        ("nodes: [{name: ../a}]", 3, "must be a hostname"),
        ("nodes:\n  - name: a\n  - name: a", 5, "two nodes are named a"),
        ("nodes: [{name: a, role: worker}]", 3, "no node is a control plane"),
        ("nodes: [{role: worker}]", 3, "lacks the key 'name'"),
        ("name: again", 3, "a key appears twice"),
        ("externalManifests: {a: file:///etc/passwd}", 3, "is not an https://"),
        ("externalManifests:\n  a: https://example.com/{{ pins['b'] }}", 4, "the template fails"),
        ("externalManifests: {A b: https://example.com}", 3, "must be a name"),
        ("standIns: [{file: a, path: /b}]", 3, "either `format` or `value`"),
        ("configVersion: v1.13", 3, "newer than the Talos pin"),
    ],
)
def test_a_fault_in_cluster_yaml_is_named_with_its_line(repo, text, line, cause):
    repo.chart("app")
    repo.write("bootstrap/cluster.yaml", f"{repo.read('bootstrap/cluster.yaml')}{text}\n")

    repo.render("--as=patch").expect(2, f"bootstrap/cluster.yaml:{line}: ", cause, "fix: ")


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("a: 1\n", 1, "no pin for the chart"),
        (f"# note\n{SOURCE}\n{VERSION}", 2, "not directly followed"),
        (PIN + PIN, 4, "a second pin"),
        (PIN + VERSION, 3, "a second version"),
        *(
            (SOURCE + f"# version: {each}\n", 2, "range")
            for each in ("^1.0.0", "1.x", ">=1 <2", "1.0", "latest")
        ),
        (f"a: 1\n{PIN}---\nb: 2\n", 2, "is at the end of a document"),
        (f"a: 1\n---\n{PIN}b: 2\n", 3, "not in the first document"),
        (
            "# renovate: depName=app datasource=helm\n" + VERSION,
            1,
            "`# renovate: datasource=helm depName=app`",
        ),
        ("# renovate: datasource=helm depName=app\n" + VERSION, 1, "registryUrl="),
        (PIN.replace("depName=app", "depName=../app"), 1, "not a chart's name"),
        (PIN.replace("depName=app", "depName=--help"), 1, "not a chart's name"),
        (PIN + "- a\n", 3, "not a mapping"),
        (PIN + "a:\n  b:\xa0true\n", 4, "a no-break or full-width space follows"),
        (PIN + "a: 1\n---\nb: 2\n", 5, "has no kind"),
    ],
)
def test_a_fault_in_a_values_file_is_named_with_its_line(repo, text, line, cause):
    repo.vendor_chart("app")
    repo.write("bootstrap/app-values.yaml", text)

    repo.render("--as=patch").expect(2, f"bootstrap/app-values.yaml:{line}: ", cause)


def test_an_encrypted_pin_is_explained(repo):
    repo.write(".sops.yaml", f"creation_rules: [{{age: {repo.recipient}}}]")
    repo.encrypt("bootstrap/app-values.sops.yaml", PIN + VALUES)

    repo.render().expect(2, "app-values.sops.yaml:1: the header is encrypted", "encrypted_regex")


def test_talos_pins_are_found_by_name_and_both_are_needed(repo):
    lines = talos_pins("v1.12.3", "v1.33.1").splitlines(keepends=True)
    repo.write("bootstrap/talos.yaml", "".join(lines[2:] + lines[:2]))
    repo.render().expect(0)
    machine = repo.config()[0]["machine"]
    assert (machine["install"]["image"][-8:], machine["kubelet"]["image"][-8:]) == (":v1.12.3", ":v1.33.1")

    repo.write("bootstrap/talos.yaml", "".join(lines[:2]))
    repo.render().expect(2, "no pin for kubernetes/kubernetes")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("app-values.yaml", (PIN + VALUES + SECRET).replace("\n", "\r\n")),
        ("app-values.yaml", f"\ufeff{PIN}{VALUES}{SECRET}"),
        ("app-values.yaml", f"---\n{PIN}{VALUES}{SECRET}---\n"),
        ("app-values.yaml", f"{PIN}---\n{VALUES}{SECRET}".rstrip()),
        ("app-values.yml", PIN + VALUES + SECRET),
        ("app-values.yaml", PIN.replace(" ", "  ").replace("1.0.0\n", '"v1.0.0" \n') + VALUES + SECRET),
        ("app-values.yaml", f"# 設定\n{PIN}a: &a {{b: 1}}  # 値\nc: {{<<: *a, d: 2}}\n{SECRET}# 終\n"),
    ],
    ids=["crlf", "bom", "markers", "no-final-newline", "yml", "spaced-pin", "anchors-and-japanese"],
)
def test_files_as_people_save_them_give_the_same_bytes(repo, name, text):
    repo.chart("app", values=VALUES + SECRET)
    clean = repo.run("render", "-", "--as=patch").expect(0).out
    repo.remove("bootstrap/app-values.yaml")
    repo.write(f"bootstrap/{name}", text.encode())

    assert repo.run("render", "-", "--as=patch").expect(0).out == clean


def test_an_encrypted_file_with_crlf_and_a_bom_gives_the_same_objects(repo):
    repo.chart("app", values=VALUES + SECRET.replace("---\n", "---\n# one\n# two\n"), secret=True)
    clean = repo.objects(), repo.objects("--keyless")
    path = "bootstrap/app-values.sops.yaml"
    repo.write(path, codecs.BOM_UTF8 + repo.read(path).replace("\n", "\r\n").encode())

    assert (repo.objects(), repo.objects("--keyless")) == clean


@pytest.mark.parametrize("values", ["", "# nothing\n", "{}\n", "---\n"])
@pytest.mark.parametrize("further", ["", SECRET])
def test_values_may_be_empty(repo, values, further):
    repo.chart("app", values=values + further)

    objects = repo.objects()

    assert objects["ConfigMap/app/app"]["data"] == {"values": "{}"}
    assert ("Secret/app/extra" in objects) == bool(further)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("app-values.sops.yaml", b"a: 1", "can use only one of the two"),
        ("app.yaml", b"", "would both be the component 'app'"),
        ("other.yaml", "a: 1".encode("utf-16"), "UTF-16"),
        ("other.yaml", "# a\n# é".encode("latin-1"), "other.yaml:2: it is not UTF-8"),
        ("other.yaml", b"#" * (17 << 20), "limit of 16 MiB"),
        ("talos-node-nobody.yaml", b"", "no node named nobody"),
        ("other.yaml.j2", b"", "only values files and Talos patches can be templates"),
        ("kustomization.yaml", b"resources: []", "list it under `skip`"),
        ("-x-values.yaml", PIN.encode(), "cannot be the name"),
        ("app-secrets.yaml", SECRET.replace("extra", "more").encode(), "both define the inline manifest"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_an_ambiguous_or_unreadable_file_is_explained(repo, name, content, cause):
    repo.chart("app", values=VALUES + SECRET)
    repo.write(f"bootstrap/{name}", content)

    repo.render("--as=patch").expect(2, cause)


def test_skipped_and_other_files_stay_out(repo):
    repo.write("bootstrap/later.yaml", SECRET)
    repo.write("bootstrap/notes.md", "text")
    repo.write("bootstrap/empty.yaml", "# nothing yet\n")
    repo.configure(skip=["later.yaml"])

    repo.render().expect(0)

    assert repo.inline() == {}
