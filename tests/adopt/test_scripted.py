"""A repository whose render script is to go."""

import re

from support.commands import talosmith
from support.leaks import LeakWatch
from talosmith.model import yaml
from talosmith.snapshot import throwaway

MARKER = "marker-9e41c07d5b"
SCHEMATIC = "ab" * 32
PATCH = "cluster:\n  allowSchedulingOnControlPlanes: true\n"
APP = """\
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: {{ .Release.Name }}, namespace: {{ .Release.Namespace }}}
    data:
      level: {{ .Values.level | default "info" | quote }}
      url: "db://me:{{ .Values.password }}@{{ .Release.Namespace }}"
    """
GATEWAY_CLASS = """\
    {{- if .Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass" }}
    apiVersion: gateway.networking.k8s.io/v1
    kind: GatewayClass
    metadata: {name: cni}
    {{- end }}
    """
BINDING = """\
    apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: roles}
    subjects: [{kind: ServiceAccount, name: default, namespace: {{ .Release.Namespace }}}]
    """
HOOK = "{apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}\n"
RANDOM = """\
    apiVersion: v1
    kind: Secret
    metadata: {name: random, namespace: {{ .Release.Namespace }}}
    stringData: {key: {{ randAlphaNum 24 | quote }}}
    """


def namespace(name, labels="{}"):
    """As `kubectl create namespace --dry-run` writes it."""
    metadata = f"{{creationTimestamp: null, name: {name}, labels: {labels}}}"
    return f"---\napiVersion: v1\nkind: Namespace\nmetadata: {metadata}\nspec: {{}}\nstatus: {{}}\n"


def config_map(name, value="x"):
    return f"---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{name: {name}}}\ndata: {{k: {value}}}\n"


def files(root):
    return {
        path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


def test_no_difference_remains_from_a_plain_script(repo, script):
    secret = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: s, namespace: apps}\n"
    secret += f"stringData: {{k: {MARKER}}}\n"
    repo.talos(PATCH)
    repo.chart("cni", {"a.yaml": APP, "b.yaml": GATEWAY_CLASS, "c.yaml": HOOK})
    repo.chart("web", APP, values=f"password: {MARKER}\n{secret}", secret=True, app_version="2.5.0")
    repo.chart("roles", BINDING)
    repo.write("bootstrap/settings.yaml", config_map("settings"))
    repo.write("bootstrap/for-argo.yaml", config_map("for-argo"))
    repo.write("bootstrap/kustomization.yaml", "resources: [for-argo.yaml]\n")
    repo.write("bootstrap/talos-node-other.yaml", PATCH)
    api = "--api-versions=gateway.networking.k8s.io/v1/GatewayClass"
    urls = [
        "https://github.com/example/gateway/releases/download/v1.6.1/install.yaml",
        "https://raw.githubusercontent.com/example/web/v2.5.0/crds-v2.5.0.yaml",
        "https://example.com/install.yaml",
    ]
    script.config(
        PATCH,
        inline={
            "z-cni": script.helm("cni", "kube-system", api),
            "ns": namespace("kube-system") + namespace("extra") + namespace("apps", "{team: 'no'}"),
            "rest": script.helm("web", "apps", values=f"password: {MARKER}") + config_map("settings"),
            "more": secret + script.helm("roles", "apps"),
        },
        urls=urls,
        shape="v1.11",
        flags=["--install-image", f"factory.talos.dev/installer/{SCHEMATIC}:v1.12.6"],
    )
    repo.remove("bootstrap/talos-secrets.sops.yaml")
    before = files(repo.root)

    script.adopt().expect(0, "no difference", "leaves out the test and delete hooks", "for another node")

    assert before.items() <= files(repo.root).items()
    assert yaml.load(repo.read("bootstrap/cluster.yaml"), "") == {
        "name": "home",
        "endpoint": "https://192.0.2.10:6443",
        "configVersion": "v1.11",
        "installer": "factory.talos.dev/installer",
        "skip": ["talos-node-other.yaml", "for-argo.yaml", "kustomization.yaml"],
        "charts": {
            "cni": {"namespace": "kube-system", "apiVersions": [api.partition("=")[2]]},
            "roles": {"namespace": "apps", "namespaceLabels": {"team": "no"}},
            "web": {"namespace": "apps"},
        },
        "externalManifests": {
            "gateway-install": urls[0].replace("v1.6.1", "{{ pins['example/gateway'] }}"),
            "web-crds-v2-5-0": urls[1].replace("v2.5.0", "v{{ charts['web'].appVersion }}"),
            "install": urls[2],
        },
    }
    assert repo.read("bootstrap/talos.yaml.j2").endswith(f"# version: v1.6.1\n# schematic: {SCHEMATIC}\n")
    assert re.findall("name: (.*)", repo.read("bootstrap/namespaces.yaml")) == ["extra", "kube-system"]
    # The rule for the bundle is the user's, and the render below has to decrypt it.
    assert yaml.load(repo.decrypt("bootstrap/talos-secrets.sops.yaml"), "") == yaml.load(
        script.bundle.read_text(), ""
    )
    repo.render().expect(0)
    assert repo.config()[0]["cluster"]["extraManifests"] == urls

    adopted = files(repo.root)
    talosmith("-C", repo.root / "bootstrap", "--offline", "init", "--from-config", script.file).expect(
        0, "none was written"
    )
    assert files(repo.root) == adopted


def test_every_remaining_difference_is_listed_and_masked(repo, script, tmp_path):
    gone, other = "marker-gone-33fa80", "marker-new-c2d915"
    repo.talos("machine:\n  sysctls: {a.b: '2'}\n")
    repo.chart(
        "web", {"a.yaml": APP, "b.yaml": RANDOM}, values=f"password: {other}\nlevel: debug\n", secret=True
    )
    script.config(
        f"machine:\n  sysctls: {{a.b: '1'}}\n  kubelet: {{extraArgs: {{x: {gone}}}}}\n",
        inline={
            "web": script.helm("web", "web", values=f"{{password: {MARKER}, level: {gone}}}")
            + config_map("old"),
            "forgotten": config_map("lost", gone),
            "broken": f"a: [{gone}\n",
        },
        urls=[f"https://me:{gone}@example.com/a.yaml?t={gone}"],
    )
    root_key = yaml.load(script.bundle.read_text(), "")["certs"]["os"]["key"]
    watch = LeakWatch(tmp_path, MARKER, gone, other, root_key)
    outcome = watch.run(
        "-C", repo.root, "--offline", "init", "--from-config", "-", stdin=script.file.read_text()
    )
    outcome.expect(
        1,
        'machine.sysctls.a.b: "1" -> "2"',
        "machine.kubelet.extraArgs: removed",
        'ConfigMap/web/web: data.level: (masked) -> "debug"',
        "ConfigMap/web/web: data.url: changed",
        "Namespace/web: would be added",
        "no file defines the inline manifest 'forgotten'",
        "ConfigMap/default/lost",
        "no file defines 1 object of the inline manifest 'web'",
        "the inline manifest 'broken' would be lost",
        "https://(masked)@example.com/a.yaml?(masked) would be lost",
        "Secret/web/random: the chart gives 1 field a new value",
        "9 differences",
    )
    assert not any(gone.encode() in data for data in files(repo.root).values())


def test_the_bundle_of_another_cluster_is_a_difference(repo, script):
    repo.talos(PATCH)
    other = throwaway.bundle(b"other")
    script.bundle.write_text(other)
    script.config(PATCH)
    outcome = script.adopt().expect(1, "not the running cluster's", "machine.ca.key: changed")
    assert yaml.load(other, "")["trustdinfo"]["token"] not in outcome.text


def test_a_failure_writes_nothing(repo, script, monkeypatch):
    repo.chart("web", APP, values="password: x\n", secret=True)
    script.config()
    before = files(repo.root)
    with monkeypatch.context() as keyless:
        keyless.delenv("SOPS_AGE_KEY_FILE")
        script.adopt().expect(2, "none of your keys")
    (repo.vendor / "web-1.0.0.tgz").unlink()
    script.adopt().expect(2, "--offline is set")
    assert files(repo.root) == before


def test_the_reference_cluster_is_adopted_from_its_own_render(public_charts, tmp_path, monkeypatch):
    monkeypatch.setenv("TALOSMITH_VENDOR", str(public_charts))
    root, file = tmp_path / "home", tmp_path / "running.yaml"
    talosmith("init", root, "--name", "home", "--endpoint", "https://192.0.2.10:6443").expect(0)
    cluster = root / "bootstrap/cluster.yaml"
    wanted = yaml.load(cluster.read_text(), "")
    # A script has no `drop`.
    wanted["charts"] = {
        name: {key: value for key, value in entry.items() if key not in ("drop", "expect", "forbid")}
        for name, entry in wanted["charts"].items()
    }
    cluster.write_text(yaml.dump(wanted))
    file.write_text(talosmith("-C", root, "--offline", "render", "-").expect(0).out)
    cluster.unlink()
    talosmith("--offline", "init", root, "--from-config", file).expect(0, "no difference")
    derived = yaml.load(cluster.read_text(), "")
    assert (derived["charts"], derived["skip"]) == (wanted["charts"], wanted["skip"])
    assert list(derived["externalManifests"].values()) == list(wanted["externalManifests"].values())
