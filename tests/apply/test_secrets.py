"""No secret, new or old, gets out of `apply`."""

from support.leaks import LeakWatch
from support.site import MARK, settings

CHART = """\
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: app, namespace: default}
    data:
      url: postgres://app:{{ .Values.password }}@db
      encoded: {{ .Values.password | b64enc }}
      plain: {{ .Values.plain }}
    ---
    apiVersion: v1
    kind: Secret
    metadata: {name: app, namespace: default}
    stringData: {password: {{ .Values.password }}}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: for-{{ .Values.password }}, namespace: default}
"""
PATCH = """\
    machine:
      nodeLabels: {{secretZone: {0}-zone}}
      certSANs: [{0}-name.example.com]
    cluster:
      inlineManifests:
        - name: own
          contents: '{{"apiVersion": "v1", "kind": "ConfigMap",
            "metadata": {{"name": "own", "namespace": "kube-public"}}, "data": {{"key": "{0}-inline"}}}}'
"""


def plant(repo, marker, plain):
    repo.chart("app", CHART, values=f"password: {marker}-password\nplain: {plain}\n", secret=True)
    repo.encrypt("bootstrap/talos-controlplane.sops.yaml", PATCH.format(marker))


def test_neither_a_roll_out_nor_a_refusal_shows_one(site, tmp_path):
    site.repo.edit(".sops.yaml", "password|", "password|certSANs|contents|")
    site.repo.configure(charts={"app": {"namespace": "default"}})
    site.repo.configure(
        standIns=[
            {
                "file": "talos-controlplane.sops.yaml",
                "path": "/cluster/inlineManifests/0/contents",
                "value": "{}",
            }
        ]
    )
    plant(site.repo, "old-marker", "before")
    node = site.start()
    plant(site.repo, "new-marker", "after")
    main = node.documents[0]
    roots = [main["machine"]["ca"]["key"], main["cluster"]["token"], main["cluster"]["secret"], "PRIVATE KEY"]
    watch = LeakWatch(tmp_path, "old-marker", "new-marker", *roots)
    command = ["-C", site.repo.root, "--offline", "apply", "--yes"]

    node.refusal = f"something new went wrong with new-marker in\n{node.running}"
    watch.run(*command, "--debug").expect(
        2,
        "(InvalidArgument); the message is withheld",
        "machine.nodeLabels.secretZone: changed",
        'data.plain: (masked) -> "after"',
        "data.url: changed",
        "ConfigMap/default/*: added",
        "ConfigMap/kube-public/own: changed",
    )
    assert site.untouched

    node.refusal = None
    watch.run(*command).expect(0, "No drift")
    assert site.live("ConfigMap", "own", namespace="kube-public")["data"] == {"key": "new-marker-inline"}


def test_the_closing_report_masks_the_last_secret_of_a_component(site):
    site.repo.write("bootstrap/app.yaml", settings("old-marker"))  # nothing in git tells that it was one
    site.start("cp1", "cp2")
    site.repo.write("bootstrap/app.yaml", settings("high"))

    done = site.apply("--yes", "--node=cp1").expect(1, 'data.level is "high" in git, (masked) live')

    assert "old-marker" not in done.text


def test_the_api_servers_complaint_is_not_passed_on(site, tmp_path):
    secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: app, namespace: default}\nimmutable: true\n"
    site.repo.encrypt("bootstrap/app.sops.yaml", secret + "stringData: {key: old-marker}\n")
    site.start()
    site.repo.encrypt("bootstrap/app.sops.yaml", secret + "stringData: {key: new-marker}\n")
    watch = LeakWatch(tmp_path, "old-marker", "new-marker")

    watch.run("-C", site.repo.root, "--offline", "apply", "--yes").expect(
        2, "upgrade-k8s failed on Secret/default/app: a field cannot be changed in place"
    )

    assert site.cluster.api.get(MARK)
