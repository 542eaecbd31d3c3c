"""What Terraform makes counts as provided."""

import json
import subprocess
import sys

import pytest

from support.apps import application_set, hand_over, save
from support.manifests import config_map, workload
from talosmith.snapshot.terraform import UNKNOWN, read_terraform

VALUE = "hunter2-value"
MANIFEST = "apiVersion: v1\nkind: Secret\nmetadata:\n  name: {}\nstringData:\n  key: " + VALUE + "\n"
OBJECT = '{ apiVersion = "v1", kind = "Secret", metadata = { name = "s" }, data = { key = "' + VALUE + '" } }'
ANYTHING = ["Secret/?/? ?", "ConfigMap/?/? ?", "Namespace/? ?"]


def secret(name='"s"', namespace='"ns"', data=f'{{ key = "{VALUE}" }}', more="", type="secret", label=None):
    label = label or "".join(filter(str.isalnum, name + namespace))
    metadata = f"metadata {{\n name = {name}\n namespace = {namespace}\n}}"
    return f'resource "kubernetes_{type}" "{label}" {{\n{metadata}\ndata = {data}\n{more}\n}}\n'


def resource(type, *lines):
    return "\n".join((f'resource "{type}" "this" {{', *lines, "}\n"))


def release(*lines):
    return resource("helm_release", 'name = "extra"', 'chart = "raw"', 'namespace = "ns"', *lines)


def read(root, files):
    for path, text in ({"main.tf": files} if isinstance(files, str) else files).items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return read_terraform(root)


def spelt(objects):
    lines = ([str(made.id), *made.body.get("data", ""), *made.body.get("stringData", "")] for made in objects)
    return [" ".join(line).replace(UNKNOWN, "?") for line in lines]


CERTAIN = {
    "binary and write-only keys": (
        secret(more='binary_data = { "a.b" = x.y.z }\ndata_wo = { c = 1 }', type="secret_v1"),
        ["Secret/ns/s key a.b c"],
    ),
    "no namespace": (
        resource("kubernetes_config_map_v1", 'metadata { name = "c" }'),
        ["ConfigMap/default/c"],
    ),
    "references": (
        resource("kubernetes_namespace", "metadata { name = local.names.first }")
        + 'locals {\n names = { first = "n-${local.end}" } # comment\n}\nlocals { end = 1 }\n'
        + secret('"a"', "kubernetes_namespace.this.metadata[0].name")
        + secret('"b"', "kubernetes_namespace.this.metadata.0.name")
        + secret('format("%s-%d", "c", 2)', "kubernetes_namespace.this.id"),
        ["Namespace/n-1", "Secret/n-1/a key", "Secret/n-1/b key", "Secret/n-1/c-2 key"],
    ),
    "repeats": (
        secret('"a ${each.key}"', "each.value", more='for_each = { x = "one", "y" = "two" }')
        + secret("each.value", more='for_each = toset([for n in ["b", "c"] : "${n}1"])')
        + secret('"d${count.index}"', more="count = 2")
        + secret('"none"', more="count = false ? 1 : 0"),
        ["Secret/one/a x key", "Secret/two/a y key", *(f"Secret/ns/{n} key" for n in "b1 c1 d0 d1".split())],
    ),
    "keys that are worked out or not": (
        secret('"a"', data='merge({ x = 1 }, { for k, v in { y = 2 } : "${k}2" => v })')
        + secret('"b"', data="merge({ x = 1 }, var.more)")
        + secret('"c"', data="{ (var.key) = 1 }")
        + secret('"d"', more="lifecycle {\nignore_changes = [\ndata,\n]\n}"),
        ["Secret/ns/a x y2", "Secret/ns/b x ?", "Secret/ns/c ?", "Secret/ns/d ? key"],
    ),
    "a local module": (
        {
            "live/main.tf": 'module "a" {\nsource = "../m"\nname = "a"\n}\n'
            'module "b" {\nsource = "../m"\nname = "${module.a.name}-b"\n}\n',
            "m/main.tf": 'variable "name" {}\noutput "name" { value = var.name }\n' + secret("var.name"),
        },
        ["Secret/ns/a key", "Secret/ns/a-b key"],
    ),
    "kubernetes_manifest": (
        resource("kubernetes_manifest", f"manifest = {OBJECT}"),
        ["Secret/default/s key"],
    ),
    "yamlencode": (
        resource("kubectl_manifest", f"yaml_body = yamlencode({OBJECT})", 'override_namespace = "ns"'),
        ["Secret/ns/s key"],
    ),
    "a heredoc": (
        resource(
            "kubectl_manifest",
            "yaml_body = <<-YAML",
            *(f"    {line}" for line in MANIFEST.format('${"s"}').splitlines()),
            "      other: ${base64encode(var.password)} # comment",
            '    %{ for key in ["a", "b"] ~}',
            "      ${key}: $${not_ours}",
            "    %{ endfor ~}",
            "  YAML",
        ),
        ["Secret/default/s key other a b"],
    ),
    "files": (
        {
            "tf/main.tofu": resource(
                "kubernetes_manifest",
                'for_each = fileset(path.module, "*.yaml")',
                'manifest = yamldecode(file("${path.module}/${each.key}"))',
            )
            + resource("kubectl_manifest", 'yaml_body = templatefile("../b.tftpl", { name = "b" })'),
            "tf/main.tf": secret('"superseded"'),
            "tf/a.yaml": MANIFEST.format("a"),
            "b.tftpl": MANIFEST.format("${name}")
            + "%{ if false ~}\n  no: x\n%{ else ~}\n  or: x\n%{ endif ~}\n",
        },
        ["Secret/default/a key", "Secret/default/b key or"],
    ),
    "a release's values": (
        release(
            "create_namespace = true",
            f"values = [yamlencode({{ resources = [{OBJECT}], templates = [<<E",
            MANIFEST.format("t").replace("  name", "  namespace: {{ .Release.Namespace }}\n  name") + "E",
            "]})]",
            'set_sensitive {\nname = "resources[0].data.tls\\\\.key"\nvalue = var.key\n}',
        ),
        ["Namespace/ns ?", "Secret/ns/s key tls.key", "Secret/ns/t key"],
    ),
    "Talos's inline manifests": (
        resource(
            "talos_machine_configuration_apply",
            f"config_patches = [yamlencode({{ cluster = {{ inlineManifests = [{{ contents = yamlencode({OBJECT}) }}] }} }})]",  # noqa: E501
        ),
        ["Secret/default/s key"],
    ),
    "JSON": (
        {
            "a.tf.json": json.dumps(
                {
                    "locals": {"data": {"key": VALUE}},
                    "resource": {
                        "kubernetes_secret": {"a": {"metadata": {"name": "s"}, "data": "${local.data}"}}
                    },
                }
            )
        },
        ["Secret/default/s key"],
    ),
    "an override": (
        {"main.tf": secret(label="this"), "a_override.tf": resource("kubernetes_secret", "data = { b = 1 }")},
        ["Secret/ns/s b"],
    ),
    "no resource": (f"/* {secret()} */\n" + secret().replace("resource", "data"), []),
}


@pytest.mark.parametrize(("files", "expected"), CERTAIN.values(), ids=CERTAIN)
def test_names_and_keys_are_read_and_values_are_not_kept(tmp_path, files, expected):
    terraform = read(tmp_path, files)
    assert spelt(terraform.objects) == expected
    assert not (terraform.findings or terraform.guesses or terraform.additions)
    assert VALUE not in str([made.body for made in terraform.objects])


UNNAMED = {
    "a provider's result": (secret('"db-${random_id.a.hex}"'), ["Secret/ns/db-? key"]),
    "a sensitive default": (
        f'variable "a" {{\ndefault = "{VALUE}"\nsensitive = true\n}}\n' + secret(namespace="var.a"),
        ["Secret/?/s key"],
    ),
    "a cycle": ("locals {\na = local.b\nb = local.a\n}\n" + secret("local.a"), ["Secret/ns/? key"]),
    "an operator": (secret('var.a == "x" ? "a" : "b"'), ["Secret/ns/? key"]),
    "an unknown for_each": (secret("each.key", more="for_each = var.all"), ["Secret/ns/? key"]),
    "a file outside": (resource("kubectl_manifest", 'yaml_body = file("../secret.yaml")'), ANYTHING),
    "unknown lines": (
        resource("kubectl_manifest", "yaml_body = <<E", MANIFEST.format("s") + "${var.rest}", "E"),
        ["Secret/?/? ?"],
    ),
    "unknown extras": (release("values = [yamlencode({ extraObjects = var.objects })]"), ANYTHING),
    "a module from elsewhere": ('provider "helm" {}\nmodule "a" { source = "a/b/c" }', ANYTHING),
    "a broken file": (secret().replace(f'{VALUE}"', VALUE), ["Secret/?/? ?"]),
    "a broken file with no objects": (f'locals {{ a = = "{VALUE}" }}', []),
    "broken JSON": ({"main.tf.json": f'{{"{VALUE}'}, []),
}


@pytest.mark.parametrize(("files", "expected"), UNNAMED.values(), ids=UNNAMED)
def test_what_cannot_be_worked_out_is_one_note(tmp_path, files, expected):
    (tmp_path / "secret.yaml").write_text(MANIFEST.format("s"))
    terraform = read(tmp_path / "inner", files)
    assert spelt(terraform.unnamed) == expected
    (note,) = terraform.findings
    assert (note.rule, note.severity, note.file[:7]) == ("unread", "note", "main.tf")
    assert note.line
    assert VALUE not in str(note)


def test_defaults_and_tfvars_give_only_guesses(tmp_path):
    variables = 'variable "a" { default = "s" }\nvariable "b" { default = "old" }\n'
    terraform = read(
        tmp_path, {"main.tf": variables + secret("var.a", "var.b"), "x.auto.tfvars": 'b = "new"'}
    )
    assert (spelt(terraform.objects), spelt(terraform.guesses)) == (["Secret/?/? key"], ["Secret/new/s key"])
    assert not terraform.findings


def test_the_whole_git_repository_is_read_but_for_what_git_ignores(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    files = {f"{name}/main.tf": "\n" + secret(f'"{name}"') for name in ("tf", "old", "tf/.terraform/m")}
    read(tmp_path, files | {".gitignore": "old/", "clusters/a/README": ""})
    (made,) = read_terraform(tmp_path / "clusters/a").objects
    assert (made.id.name, made.file, made.line) == ("tf", "../../tf/main.tf", 2)


def test_the_parser_is_imported_only_for_a_terraform_file(tmp_path):
    code = "import sys, pathlib, talosmith.snapshot.terraform as t; t.read_terraform(pathlib.Path())"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'tree_sitter' not in sys.modules"], cwd=tmp_path, check=True
    )


def reader(name, namespace, secret, key="key"):
    env = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}]
    return workload(
        "Deployment", name, namespace, pod={"containers": [{"name": "a", "image": "a", "env": env}]}
    )


def namespace(name, labels="{}"):
    metadata = f'metadata {{\nname = "{name}"\nlabels = {labels}\n}}'
    return f'resource "kubernetes_namespace" "{name}" {{\n{metadata}\n}}\n'


def test_check_counts_what_terraform_makes(repo):
    shared = OBJECT.replace('"Secret"', '"ClusterSecret", matchNamespace = ["we.*"]').replace(
        '"s"', '"shared"'
    )
    repo.write("tf/db.tf", "\n" + secret('"db"', '"web"'))
    repo.write("tf/shared.tf", release(f"values = [yamlencode({{ extraObjects = [{shared}] }})]"))
    rest = [
        *map(namespace, ("web", "shop", "early")),
        'variable "name" { default = "guessed" }\n',
        secret("var.name", '"early"'),
        secret('"vague-${random_id.a.hex}"', '"shop"'),
        secret('"vague-1"', '"web"'),
        secret('"open"', '"web"', data="var.data"),
        secret('"grown"', '"web"'),
        secret('"grown"', '"web"', data="{ more = 1 }", type="secret_v1_data"),
        secret('"foreign"', '"web"', type="secret_v1_data"),
    ]
    repo.write("tf/rest.tf", "".join(rest))
    readers = [
        reader("right", "web", "db"),
        reader("right-shared", "web", "shared"),
        reader("right-guessed", "early", "guessed", "any"),
        reader("right-open", "web", "open", "any"),
        reader("right-grown", "web", "grown", "more"),
        reader("right-foreign", "web", "foreign", "any"),
        reader("right-unnamed", "shop", "vague-2"),
        reader("wrong-key", "web", "db", "kye"),
        reader("wrong-namespace", "shop", "db"),
        reader("not-reached", "shop", "shared"),
        reader("maybe-guessed", "shop", "guessed"),
        reader("maybe-unnamed", "shop", "vague-1"),
    ]
    hand_over(repo, create=False)
    save(repo, "deploy/web/all.yaml", *readers, config_map("lost", "nowhere"))
    save(repo, "bootstrap/early.yaml", config_map("too-early", "early"))
    repo.commit()
    outcome = repo.run("check", "--format", "json")
    found = {f["object"]["name"]: f for f in (*outcome.of("secret-ref"), *outcome.of("missing-namespace"))}
    assert {name: finding["severity"] for name, finding in found.items()} == {
        **dict.fromkeys(("wrong-key", "wrong-namespace", "not-reached", "lost", "too-early"), "error"),
        **dict.fromkeys(("maybe-guessed", "maybe-unnamed"), "warning"),
    }
    assert "tf/db.tf:2" in found["wrong-key"]["fix"]
    assert "tf/db.tf:2" in found["wrong-namespace"]["fix"]
    assert "tf/shared.tf:1" in found["not-reached"]["fix"]
    assert "only Terraform (tf/rest.tf:13) creates" in found["too-early"]["message"]
    assert [(note["severity"], note["file"]) for note in outcome.of("unread")] == [("note", "tf/rest.tf")]
    assert VALUE not in outcome.text
    assert UNKNOWN not in str(outcome.findings) + outcome.text


def test_a_preview_app_needs_its_secrets_in_its_own_namespace(repo):
    shared = OBJECT.replace('"Secret"', '"ClusterSecret", matchNamespace = ["pr-.*"]')
    repo.write("main.tf", secret('"db"', '"web"') + resource("kubernetes_manifest", f"manifest = {shared}"))
    hand_over(repo, application_set({"pullRequest": {}}, "pr-{{ .number }}", "apps/web"))
    readers = reader("right", None, "s"), reader("key", None, "s", "other"), reader("home", None, "db")
    save(repo, "apps/web/all.yaml", *readers)
    repo.commit()
    outcome = repo.run("check", "--format", "json").expect(1)
    assert [(f["object"]["name"], f["severity"], f["message"]) for f in outcome.of("secret-ref")] == [
        ("key", "error", "the Secret s has no key other; it has key (for a sample pull request)"),
        (
            "home",
            "error",
            "db exists in namespace web, but this Deployment runs in pr-9999 (for a sample pull request)",
        ),
    ]


def test_rehearse_has_terraforms_namespaces_after_talos_and_before_the_apps(repo):
    level = '{ "pod-security.kubernetes.io/enforce" = "privileged" }'
    vague = resource("kubernetes_namespace", 'metadata { name = "team-${var.team}" }')
    repo.write("main.tf", namespace("web", level) + namespace("early") + vague)
    save(repo, "bootstrap/early.yaml", config_map("too-early", "early"))
    host = workload("Deployment", "host", "web", pod={"hostNetwork": True})
    save(repo, "deploy/web/all.yaml", host, config_map("vague", "team-a"), config_map("lost", "nowhere"))
    findings = repo.run("rehearse", "--format", "json").findings
    found = {f["object"]["name"]: f["severity"] for f in findings if "object" in f}
    assert found == {"too-early": "error", "vague": "note", "lost": "error"}
