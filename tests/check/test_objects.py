"""The rules about what the cluster will hold."""

from support.apps import GIT, application, crd, hand_over, save, thing
from support.charts import pin
from talosmith.model import yaml
from talosmith.rules import size
from talosmith.rules.names import NearMisses


def verdicts(findings):
    return {each["object"]["name"]: each["severity"] for each in findings}


def affected(finding):
    return {line.split(": ")[1] for line in finding["detail"].split("\n")}


def pod(name, secret, key=None, **options):
    ref = {"name": secret, **options}
    use = (
        {"env": [{"name": "A", "valueFrom": {"secretKeyRef": ref | {"key": key}}}]}
        if key
        else {"envFrom": [{"secretRef": ref}]}
    )
    return thing("Pod", name, spec={"containers": [{"name": "main", **use}]})


def job(name, script, **container):
    template = {"spec": {"containers": [{"args": [script], **container}]}}
    return thing("Job", name, api="batch/v1", spec={"template": template})


def test_what_provides_a_secret(repo):
    hand_over(repo)
    gateway, issuer = "gateway.networking.k8s.io/v1", {"annotations": {"cert-manager.io/issuer": "a"}}

    def listening(name):
        return {"listeners": [{"tls": {"certificateRefs": [{"name": name}]}}]}

    def solving(name):
        solver = {"dns01": {"cloudflare": {"apiTokenSecretRef": {"name": name, "key": "k"}}}}
        return {"acme": {"privateKeySecretRef": {"name": "made"}, "solvers": [solver]}}

    templates = {"secretTemplates": [{"name": "sops", "stringData": {"user": ""}}]}
    save(
        repo,
        "deploy/minio/all.yaml",
        thing("Secret", "minio-access", stringData={"k": ""}),
        thing("ClusterSecret", "shared", api="clustersecret.io/v1", matchNamespace=["deb.*"], data={"k": ""}),
        thing(
            "ClusterSecret", "private", api="clustersecret.io/v1", avoidNamespaces=["debug"], data={"k": ""}
        ),
    )
    provided = ["sops", "shared", "external", "sealed", "certificate", "gateway", "generated", "declared"]
    save(
        repo,
        "deploy/debug/all.yaml",
        thing("SopsSecret", "outer", api="isindir.github.com/v1", spec=templates),
        thing("ExternalSecret", "e", api="external-secrets.io/v1", spec={"target": {"name": "external"}}),
        thing("SealedSecret", "sealed", api="bitnami.com/v1", spec={"encryptedData": {"k": "x"}}),
        thing("Certificate", "c", api="cert-manager.io/v1", spec={"secretName": "certificate"}),
        thing("Gateway", "annotated", api=gateway, metadata=issuer, spec=listening("gateway")),
        thing("ServiceAccount", "talos", api="talos.dev/v1alpha1"),
        job("maker", "create secret by-job"),
        job("reader", "ls minio-access", envFrom=[{"secretRef": {"name": "minio-access"}}]),
        *(pod(name, name) for name in (*provided, "talos", "by-job", "by")),
        pod("right-key", "sops", "user"),
        pod("optional", "absent", optional=True),
        thing("Issuer", "good", api="cert-manager.io/v1", spec=solving("sealed")),
        pod("avoided", "private"),
        pod("wrong-key", "sops", "usr"),
        pod("key-as-name", "user"),
        pod("outer-name", "outer"),
        thing("Pod", "map", spec={"volumes": [{"configMap": {"name": "sops"}}]}),
        thing("Gateway", "bare", api=gateway, spec=listening("nothing")),
        thing(
            "Ingress", "ingress", api="networking.k8s.io/v1", spec={"tls": [{"secretName": "minio-access"}]}
        ),
        thing("Issuer", "bad", api="cert-manager.io/v1", spec=solving("sops")),
    )
    repo.write(
        "deploy/debug/kustomization.yaml",
        "namespace: debug\nresources: [all.yaml]\nsecretGenerator: [{name: generated, literals: [k=v]}]\n",
    )
    repo.encrypt(
        "deploy/hidden/all.sops.yaml",
        yaml.dump(thing("SopsSecret", "h", api="isindir.github.com/v1", spec=templates)),
    )
    save(repo, "deploy/hidden/pod.yaml", pod("encrypted-name", "minio-access"))
    repo.configure(check={"secrets": ["Secret/debug/declared"]})
    outcome = repo.run("check", "--format", "json").expect(1)
    assert [each["file"] for each in outcome.of("unread")] == ["deploy/hidden/all.sops.yaml"]
    findings = outcome.of("secret-ref")
    assert all(each["file"] and each["fix"] for each in findings)
    assert verdicts(findings) == {
        **dict.fromkeys(["reader", "avoided", "wrong-key", "bad"], "error"),
        **dict.fromkeys(["key-as-name", "outer-name", "map", "bare", "by"], "warning"),
        "by-job": "note",
    }
    by_name = {each["object"]["name"]: each for each in findings}
    wrong = by_name["reader"]
    assert wrong["message"] == "minio-access exists in namespace minio, but this Job runs in debug"
    assert affected(wrong) == {"Job/debug/reader", "Ingress/debug/ingress"}
    assert "name: minio-access" in repo.read(wrong["file"]).split("\n")[wrong["line"] - 1]
    assert by_name["wrong-key"]["fix"].startswith("did you mean 'user'?")
    assert "the name of a key" in by_name["key-as-name"]["message"]
    assert "the name of a SopsSecret" in by_name["outer-name"]["message"]
    assert by_name["map"]["message"] == "sops is the name of a Secret, not of a ConfigMap"
    assert ["the Job maker" in by_name[name]["message"] for name in ("by-job", "by")] == [True, False]


def test_known_makers_count_and_one_cause_is_one_finding(repo):
    hand_over(repo, create=False)
    made = ["argocd-redis", "hubble-server-certs", "admission", "pg-app", "random"]
    certgen = [{"name": "CILIUM_CERTGEN_CONFIG", "value": "certs:\n- name: hubble-server-certs\n"}]
    cnpg, generator = "postgresql.cnpg.io", "secretgenerator.mittwald.de"
    save(
        repo,
        "deploy/shop/all.yaml",
        thing("Namespace", "shop"),
        crd(cnpg, "Cluster"),
        crd(generator, "StringSecret"),
        crd("example.com", "Queue"),
        job("redis", "redis-initial-password"),
        job("hubble", "", env=certgen),
        job("webhook", "--secret-name=admission", command=["create"]),
        thing("Cluster", "pg", api=f"{cnpg}/v1"),
        thing("StringSecret", "random", api=f"{generator}/v1"),
        thing("Queue", "jobs", api="example.com/v1"),
        thing("Secret", "login"),
        *(pod(name, name) for name in (*made, "jobs-user", "by-script", "logni")),
        *(pod(f"forgotten-{n}", "token") for n in range(3)),
        # Neither may be taken for a Secret in the wrong namespace as well.
        pod("astray", "login") | {"metadata": {"name": "astray", "namespace": "shpo"}},
        thing("Secert", "odd"),
        pod("odd", "odd"),
    )
    for name in "ab":
        save(
            repo,
            f"deploy/{name}/all.yaml",
            thing("ConfigMap", name, "absent"),
            thing(name.upper(), name, "shop", "gone.example.com/v1"),
        )
    repo.write("setup.sh", "kubectl create secret generic by-script\n")
    repo.commit()
    repo.configure(check={"ignore": [{"rule": "secret-ref", "target": "Pod/forgotten-0"}]})
    outcome = repo.run("check", "--format", "json").expect(1, "1 ignored")
    assert [(e["rule"], e["object"]["name"], e["severity"]) for e in outcome.findings] == [
        ("missing-namespace", "a", "error"),
        ("unknown-kind", "a", "error"),
        ("secret-ref", "jobs-user", "note"),
        ("secret-ref", "logni", "warning"),
        ("secret-ref", "forgotten-1", "warning"),
        ("missing-namespace", "astray", "error"),
        ("unknown-kind", "odd", "error"),
    ]
    namespace, kind, note, slip, forgotten, *_ = outcome.findings
    assert affected(namespace) == {"ConfigMap/absent/a", "ConfigMap/absent/b"}
    assert affected(kind) == {"A/shop/a", "B/shop/b"}
    assert affected(forgotten) == {"Pod/shop/forgotten-1", "Pod/shop/forgotten-2"}
    assert all(text in note["detail"] for text in ("the Queue jobs may create it", "by-script"))
    assert slip["fix"].startswith("did you mean 'login'?")

    repo.write("main.tf", 'resource "kubectl_manifest" "a" { yaml_body = var.manifest }\n')
    outcome = repo.run("check", "--format", "json").expect(0)
    warned = {e["object"]["name"] for e in outcome.findings if e["severity"] == "warning"}
    assert warned == {"logni", "astray", "odd"}


def test_a_script_anywhere_in_git_may_make_a_secret(repo):
    save(
        repo,
        "bootstrap/a.yaml",
        *(thing("Secret", name, "kube-system") for name in ("copied", "elsewhere")),
        thing("Secret", "login", "default"),
        *(pod(name, name) for name in ("copied", "elsewhere", "logins")),
    )
    commands = ("copied \\\n  -n default", "elsewhere --namespace=kube-system", 'logins -n "$NAMESPACE"')
    repo.write("setup.sh", "".join(f"kubectl create secret generic {rest}\n" for rest in commands))
    (repo.root / "home").mkdir()
    (repo.root / "bootstrap").rename(repo.root / "home/bootstrap")
    repo.commit()
    findings = repo.run("-C", repo.root / "home", "check", "--format", "json").of("secret-ref")
    assert verdicts(findings) == {"copied": "warning", "elsewhere": "error", "logins": "note"}


def test_whoever_installs_argo_cd_by_hand_may_make_more(repo):
    root = application("a", "a", source={"repoURL": GIT, "path": "deploy/a"})
    save(repo, "bootstrap/root.yaml", root)
    repo.configure(skip=["root.yaml"])
    objects = thing("Secret", "kept"), pod("reader", "absent"), thing("ConfigMap", "homeless", "nowhere")
    save(repo, "deploy/a/all.yaml", *objects)
    findings = repo.run("check", "--format", "json").findings
    assert verdicts(findings) == {"reader": "note", "homeless": "note"}


def test_a_missing_chart_is_the_only_finding_and_flux_is_named(repo):
    repo.write("bootstrap/absent-values.yaml", pin("absent"))
    save(repo, "bootstrap/more.yaml", thing("Own", "a", "absent", "example.com/v1"), pod("a", "its-secret"))
    assert [finding["rule"] for finding in repo.run("check", "--format", "json").expect(2).findings] == [
        "incomplete"
    ]
    repo.remove("bootstrap/absent-values.yaml")
    repo.remove("bootstrap/more.yaml")
    for name in "ab":
        save(repo, f"apps/{name}.yaml", thing("HelmRelease", name, api="helm.toolkit.fluxcd.io/v2"))
    repo.commit()
    (note,) = repo.run("check", "--format", "json").expect(0, "Flux").findings
    assert (note["rule"], note["severity"], note["file"]) == ("unread", "note", "apps/a.yaml")


def test_a_slip_is_one_letter_and_siblings_are_none():
    names = NearMisses(["login", "db-1", "zone-a", "radarr-secret", "argocd-secret"])
    assert {names.meant_by(name) for name in ("logni", "logn", "loggin", "lagin", "log-in")} == {"login"}
    assert {names.meant_by(name) for name in ("db-2", "zone-b", "sonarr-secret", "argocd-redis")} == {None}


def test_a_stand_in_is_never_blamed(repo, found):
    template = yaml.dump(pod("a", "login", "KEY")).replace("KEY", "{{ .Values.secretKey }}")
    repo.chart("a", template, values="secretKey: user\n", secret=True)
    save(repo, "bootstrap/login.yaml", thing("Secret", "login", "a", stringData={"user": ""}))
    assert found("secret-ref") == []


def test_namespaces_and_kinds_must_come_in_time(repo):
    hand_over(repo, create=False)
    operator = [
        {
            "apiGroups": ["apiextensions.k8s.io"],
            "resources": ["customresourcedefinitions"],
            "verbs": ["create"],
        },
        {"apiGroups": ["operator.example.com"], "resources": ["pools"], "verbs": ["get"]},
    ]
    save(
        repo,
        "bootstrap/first.yaml",
        thing("Namespace", "early"),
        crd("example.com", "Early"),
        thing("ClusterRole", "operator", api="rbac.authorization.k8s.io/v1", rules=operator),
        thing("Pool", "operated", "early", "operator.example.com/v1"),
        thing("ConfigMap", "nowhere", "absent"),
        thing("ConfigMap", "too-soon", "late"),
        thing("Late", "kind-too-soon", "early", "example.com/v1"),
        thing("Deploymnet", "typo", "early", "apps/v1"),
        thing("CronJob", "removed", "early", "batch/v1beta1"),
    )
    fine = [thing(kind, "fine", api="example.com/v1") for kind in ("Early", "Late")]
    save(repo, "deploy/late/all.yaml", thing("Namespace", "late"), crd("example.com", "Late"), *fine)
    save(
        repo,
        "deploy/homeless/all.yaml",
        thing("ConfigMap", "homeless"),
        thing("No", "no", api="example.com/v1"),
    )
    outcome = repo.run("check", "--format", "json").expect(1)
    namespaces, kinds = ["nowhere", "too-soon", "homeless"], ["kind-too-soon", "typo", "no"]
    assert verdicts(outcome.of("missing-namespace")) == dict.fromkeys(namespaces, "error")
    assert verdicts(outcome.of("unknown-kind")) == dict.fromkeys([*kinds, "removed"], "error")

    url = "http://127.0.0.1:9/crds.yaml"
    repo.configure(externalManifests={"crds": url})
    outcome = repo.run("check", "--format", "json").expect(1, "unread")
    assert verdicts(outcome.of("missing-namespace")) == {"too-soon": "warning", "nowhere": "note"}
    (note,) = (finding for finding in outcome.of("missing-namespace") if finding["severity"] == "note")
    assert all(f"namespace {name}," in note["detail"] for name in ("absent", "homeless"))
    assert verdicts(outcome.of("unknown-kind")) == {
        "kind-too-soon": "warning",
        "typo": "warning",
        "no": "note",
        "removed": "error",
    }
    repo.vendor_manifest(url, yaml.dump(thing("Namespace", "absent")))
    assert "nowhere" not in verdicts(repo.run("check", "--format", "json").of("missing-namespace"))


def test_an_operator_may_install_further_kinds(repo, found):
    provider = thing("Provider", "aws", api="pkg.crossplane.io/v1")
    bucket = thing("Bucket", "b", api="s3.example.com/v1")
    odd = thing("APIService", "odd", api="apiregistration.k8s.io/v1", spec={"group": []})
    save(repo, "bootstrap/a.yaml", crd("pkg.crossplane.io", "Provider"), provider, bucket, odd)
    assert verdicts(found("unknown-kind")) == {"b": "note"}


def test_manifests_in_a_patch_count_and_encrypted_ones_are_unread(repo):
    url = "http://127.0.0.1:9/cni.yaml"
    repo.vendor_manifest(url, yaml.dump(crd("example.com", "Own")))
    agents = [thing("DaemonSet", name, "own", "apps/v1") for name in ("calico-node", "kube-proxy")]
    inline = {"name": "cni", "contents": yaml.dump_all([thing("Namespace", "own"), *agents])}
    network = {"network": {"cni": {"name": "none"}}, "proxy": {"disabled": True}}
    patch = yaml.dump({"cluster": network | {"inlineManifests": [inline], "extraManifests": [url]}})
    save(repo, "bootstrap/a.yaml", thing("Own", "a", "own", "example.com/v1"))
    repo.configure(scopes={"Own.example.com": "Namespaced"})
    repo.write("bootstrap/talos-controlplane.yaml", patch)
    assert repo.run("check", "--format", "json").expect(0).findings == []
    repo.remove("bootstrap/talos-controlplane.yaml")
    repo.encrypt("bootstrap/talos-controlplane.sops.yaml", patch, "--encrypted-regex=^contents$")
    outcome = repo.run("check", "--format", "json").expect(0, "inline manifest cni", "is encrypted")
    assert [each["rule"] for each in outcome.findings] == ["missing-namespace", "unread"]


def test_custom_resources_meet_their_schema(repo, found):
    fields = {
        "size": {"type": "integer", "minimum": 1},
        "mode": {"type": "string", "enum": ["Fast", "Slow"], "default": "Fast"},
        "name": {"type": "string", "pattern": r"^[[:lower:]\p{Greek}]+\z"},
        "free": {"type": "object", "x-kubernetes-preserve-unknown-fields": True},
        "list": {"type": "array", "items": {"type": "object"}, "x-kubernetes-preserve-unknown-fields": True},
        "slot": {
            "type": "object",
            "required": ["id"],
            "properties": {"id": {"type": "string", "nullable": True}},
        },
        "port": {"x-kubernetes-int-or-string": True},
    }
    spec = {"type": "object", "required": ["size", "mode"], "properties": fields}
    specs = {
        "fine": {"size": 1, "free": {"a": {"b": 1}}, "port": "http", "name": None},
        "kept": {"size": 1, "list": [{"any": {"thing": 1}}], "slot": {"id": None}},
        "no-id": {"size": 1, "slot": {}},
        "slip": {"szie": 1},
        "type": {"size": "marker"},
        "small": {"size": 0},
        "enum": {"size": 1, "mode": "fast"},
        "pattern": {"size": 1, "name": "MARKER"},
        "required": {},
        "dropped": {"size": 1, "nmae": "a"},
    }
    objects = [thing("Box", name, api="example.com/v1", spec=each) for name, each in specs.items()]
    definition = crd("example.com", "Box", {"type": "object", "properties": {"spec": spec}})
    save(repo, "bootstrap/boxes.yaml", definition, *objects, thing("Box", "version", api="example.com/v2"))
    findings = found("schema")
    errors = dict.fromkeys(
        ["type", "small", "enum", "pattern", "required", "version", "no-id", "slip"], "error"
    )
    assert verdicts(findings) == errors | {"dropped": "warning"}
    assert [e["fix"] for e in findings if e["object"]["name"] == "slip"] == ["rename `szie` to `size`"]
    assert "marker" not in str(findings).lower()


def test_of_two_copies_of_a_crd_only_what_both_refuse_counts(repo):
    hand_over(repo)
    for name, fields in {"old": {}, "new": {"added": {"type": "integer"}}}.items():
        save(repo, f"deploy/{name}/crd.yaml", crd("example.com", "Box", {"properties": fields}))
    save(
        repo,
        "deploy/a/all.yaml",
        *(thing("Box", name, api="example.com/v1", added=1, lost=1) for name in "ab"),
    )
    (finding,) = repo.run("check", "--format", "json").of("schema")
    assert (finding["path"], affected(finding)) == ("/lost", {"Box/a/a", "Box/a/b"})


def test_two_owners_and_inline_jobs(repo):
    hand_over(repo)
    jobs = [
        thing("Job", name, api="batch/v1", spec=spec)
        for name, spec in (("stays", {}), ("migrate-3fa9c01", {}), ("goes", {"ttlSecondsAfterFinished": 0}))
    ]
    save(repo, "bootstrap/first.yaml", thing("ConfigMap", "layers", "default"), *jobs)
    shared = [thing("ConfigMap", "apps", "default"), thing("ConfigMap", "one-each")]
    save(repo, "deploy/a/all.yaml", thing("ConfigMap", "layers", "default"), *shared, jobs[0])
    save(repo, "deploy/b/all.yaml", *shared)
    outcome = repo.run("check", "--format", "json").expect(1)
    assert verdicts(outcome.of("two-owners")) == {"layers": "error", "apps": "error"}
    assert [(e["file"], e["object"]["name"]) for e in outcome.of("inline-job")] == [
        ("bootstrap/first.yaml", "stays")
    ]


def cilium(repo, port, settings, *more):
    env = [
        {"name": "KUBERNETES_SERVICE_HOST", "value": "localhost"},
        {"name": "KUBERNETES_SERVICE_PORT", "value": port},
    ]
    agent = thing(
        "DaemonSet", "cilium", api="apps/v1", spec={"template": {"spec": {"containers": [{"env": env}]}}}
    )
    save(repo, "bootstrap/cilium.yaml", agent, thing("ConfigMap", "cilium-config", data=settings), *more)


def test_talos_network(repo, found):
    def messages():
        return "\n".join(each["message"] for each in found("talos-network"))

    cilium(repo, "7444", {"enable-gateway-api": "true"})
    said = messages()
    assert all(each in said for each in ("two CNIs", "KubePrism listens on 7445", "no GatewayClass"))
    repo.talos("cluster: {network: {cni: {name: none}}, proxy: {disabled: true}}\n")
    group = "gateway.networking.k8s.io"
    gateway_class = (
        crd(group, "GatewayClass", scope="Cluster"),
        thing("GatewayClass", "cilium", api=f"{group}/v1"),
    )
    cilium(repo, "7445", {"enable-gateway-api": "true", "kube-proxy-replacement": "true"}, *gateway_class)
    assert messages() == ""
    pod = {"spec": {"containers": [{"image": "quay.io/cilium/startup-script:1"}]}}
    save(repo, "bootstrap/cilium.yaml", thing("DaemonSet", "tuning", api="apps/v1", spec={"template": pod}))
    said = messages()
    assert all(each in said for each in ("no CNI", "kube-proxy is off"))


def test_size_names_the_crds(repo, found):
    def crds(length):
        big = crd("example.com", "Big", {"type": "object", "description": "x" * length})
        save(repo, "bootstrap/crds.yaml", big)

    crds(size.NEAR // 8)
    assert found("size") == []
    crds(size.NEAR)
    (finding,) = found("size")
    assert finding["detail"] == "bootstrap/crds.yaml: 1 CRD, 8.0 MiB"
