"""Two clusters on one base, with a group and an encrypted variable, through every command."""

from support import charts
from support.fleet import SECRET, Fleet, set_variable
from support.leaks import spellings

VARIABLES = "base/talos-vars.sops.yaml"
ROTATED = "rotated-Jk29sL"


def test_a_change_to_the_base_goes_from_review_to_no_drift(checked_site, monkeypatch):
    site, fleet = checked_site, Fleet(checked_site.repo)
    top, prod = fleet.repo, fleet.prod
    top.write("base/cluster.yaml", top.read("base/cluster.yaml") + "stamp: true\n")
    top.encrypt(VARIABLES, f"password: {SECRET}\n")
    top.write("base/talos-group-gpu.d/login.yaml.j2", "machine: {sysctls: {a.b: 'u:{{ vars.password }}'}}\n")
    template = charts.SETTINGS + "      colour: {{ .Values.colour }}\n"
    top.vendor_chart("web", template)
    prod.write("bootstrap/web-values.yaml.j2", "dsn: db://u:{{ vars.password }}@{{ vars.domain }}\n")
    site.repo = prod
    site.start("cp1", "w1", groups={"w1": ["gpu"]})
    top.commit()
    shown = []

    def run(code, *arguments):
        shown.append(prod.run(*arguments).expect(code))
        return shown[-1]

    def drift(code):
        with monkeypatch.context() as keyless:
            keyless.delenv("SOPS_AGE_KEY_FILE")
            return run(code, "drift", "--kubeconfig", site.cluster.kubeconfig, "--format", "json")

    run(0, "render", prod.out)
    assert prod.config("w1")[0]["machine"]["sysctls"]["a.b"] == f"u:{SECRET}"
    assert "a.b" not in prod.config("cp1")[0]["machine"]["sysctls"]
    fleet.all("check").expect(0)
    drift(0)

    set_variable(top, VARIABLES, "password", ROTATED)
    shown.append(fleet.all("diff", "--full").expect(1))
    assert {finding["cluster"] for finding in shown[-1].findings} == {"prod"}
    top.edit("base/web-values.yaml", "red", "green")
    assert {finding["cluster"] for finding in fleet.all("diff").expect(1).findings} == {"prod", "staging"}
    run(0, "rehearse", "--base", "HEAD")
    behind = " ".join(finding["message"] for finding in drift(1).of("not-rolled-out"))
    assert ("w1" in behind, "web" in behind, "cp1" in behind) == (True, True, False)

    run(1, "apply", "--dry-run")
    run(0, "apply", "--yes")

    drift(0)
    live = site.live("ConfigMap", "web")["data"]
    assert (live["colour"], ROTATED in live["values"]) == ("green", True)
    for spelling in (*spellings(SECRET), *spellings(ROTATED)):
        assert not any(spelling in outcome.text for outcome in shown)


def test_a_secret_that_becomes_a_key_is_not_shown(site):
    repo = site.repo
    repo.encrypt("bootstrap/talos-vars.sops.yaml", f"password: {SECRET}\n")
    site.start()
    patch = (
        "machine: {registries: {mirrors: { {{ vars.password }}: {endpoints: [https://example.com]} } } }\n"
    )
    repo.write("bootstrap/talos.yaml.j2", patch)
    repo.vendor_chart(
        "web", "{kind: ConfigMap, apiVersion: v1, metadata: {name: a}, data: {{ toJson .Values }} }"
    )
    repo.write("bootstrap/web-values.yaml.j2", charts.pin("web") + "{{ vars.password }}: a\n")
    repo.configure(charts={"web": {"namespace": "default"}})
    texts = [site.apply("--yes").expect(0).text]

    set_variable(repo, "bootstrap/talos-vars.sops.yaml", "password", ROTATED)
    texts += [site.apply("--dry-run", "--format", form).expect(1).text for form in ("text", "json")]
    texts += [repo.run("drift", "--kubeconfig", site.cluster.kubeconfig, "--format", "json").expect(0).text]

    assert not [text for text in texts if SECRET in text or ROTATED in text]
