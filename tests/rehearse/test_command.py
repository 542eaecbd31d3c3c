import os
import signal
import subprocess
from pathlib import Path

import pytest

from support.cluster import running_cluster, wait_for
from support.commands import TALOSMITH, program, talosmith
from support.manifests import application, config_map, crd, custom, stream
from talosmith.commands.rehearse import talos
from talosmith.commands.rehearse.revision import Revision
from talosmith.commands.rehearse.run import rehearse_on
from talosmith.commands.rehearse.settings import server_settings
from talosmith.model.objects import KubeObject
from talosmith.model.versions import Version
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot


def test_the_reference_cluster_boots(public_charts):
    outcome = talosmith("-C", Path(__file__).parents[2], "--vendor", public_charts, "--offline", "rehearse")
    outcome.expect(0, "0 errors, 0 warnings")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing_behind(repo, number):
    (temporary := repo.base / "tmp").mkdir()
    os.mkfifo(kubeconfig := repo.base / "kubeconfig")  # whoever opened it would hang
    env = os.environ | {"TMPDIR": str(temporary), "KUBECONFIG": str(kubeconfig)}
    repo.commit()

    def servers():
        return [line for line in program("ps", "-Aww", "-o", "args=").splitlines() if str(temporary) in line]

    command = [*TALOSMITH, "-C", repo.root, "--offline", "rehearse", "--base", "HEAD"]
    with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as child:
        wait_for(lambda: len(list(temporary.iterdir())) > 1 and any("apiserver" in e for e in servers()))
        child.send_signal(number)
        assert "interrupted" in child.communicate(timeout=60)[1]
    assert (child.returncode, servers(), list(temporary.iterdir())) == (2, [], [])


def test_settings_that_stop_the_api_server_are_a_finding(repo):
    repo.write(
        "bootstrap/talos-controlplane.yaml",
        """\
        cluster:
          apiServer:
            admissionControl:
              - name: PodSecurity
                configuration: {exemptions: {namespaces: [kube-system]}}
        """,
    )
    (finding,) = repo.run("rehearse", "--format", "json").expect(1).findings
    assert (finding["rule"], finding["file"]) == ("server-settings", "bootstrap/talos-controlplane.yaml")
    assert finding["message"].endswith('exemptions.namespaces[1]: Duplicate value: "kube-system"')


def test_the_server_cannot_dial_even_a_webhook_that_got_stored(repo, web):
    hook = {"clientConfig": {"url": f"https://{web.host}/"}, "conversionReviewVersions": ["v1"]}
    converted = crd("Widget", conversion={"strategy": "Webhook", "webhook": hook})
    versions = converted["spec"]["versions"]
    versions.append(versions[0] | {"name": "v2", "storage": False})
    settings = server_settings(Snapshot(Repository.open(repo.root), Sources(offline=True)))

    with running_cluster(*settings) as cluster:
        cluster.load([converted])
        answer = cluster.write(custom("Widget", "a") | {"apiVersion": "example.com/v2"}, "create", "test")

    assert f"dial unix {os.devnull}" in answer.message


def test_what_cannot_be_had_is_exit_2(repo, only_programs):
    repo.write("bootstrap/broken.yaml", "a: [\n")
    repo.commit()
    repo.remove("bootstrap/broken.yaml")
    repo.run("rehearse", "--base", "nonesuch").expect(2, "does not know the revision 'nonesuch'")
    repo.run("rehearse", "--base", "HEAD").expect(2, "bootstrap/broken.yaml", "at HEAD: ")
    repo.configure(externalManifests={"extra": "https://example.com/extra.yaml"})
    repo.run("rehearse").expect(2, "bootstrap/cluster.yaml:", "the external manifest extra")
    only_programs("talosctl", "etcd")
    repo.run("rehearse").expect(2, "kube-apiserver is not installed", "talosmith tools install")


def test_an_unread_app_is_not_a_pass_until_it_is_accepted(repo, cluster):
    app = application("elsewhere")
    app["spec"]["source"]["path"] = "not/here"
    repo.write("bootstrap/apps.yaml", stream(app))
    repo.talos(kubernetes="v1.30.0")
    repo.configure(scopes={"Application.argoproj.io": "Namespaced"})

    def report():
        head = Revision(Snapshot(Repository.open(repo.root), Sources(offline=True)))
        return rehearse_on(cluster.api, head, None, "", [])

    first = report()
    assert first.exit_code == 2
    assert {each.rule for each in first.findings if each.severity == "warning"} == {
        "unread",
        "server-version",
    }
    repo.configure(
        check={"ignore": [{"rule": "unread", "file": "bootstrap/apps.yaml", "reason": "not ours"}]}
    )
    assert report().exit_code == 0


@pytest.mark.parametrize(("version", "order"), [("v1.12", "a extra z"), ("v1.14", "extra a z")])
def test_a_download_sorts_by_its_url_or_in_the_newer_shape_by_its_name(repo, version, order):
    url = "https://example.com/extra.yaml"
    repo.talos(talos=f"{version}.0")
    repo.configure(externalManifests={"a": url})
    repo.vendor_manifest(url, stream(config_map("extra")).decode())
    repo.write("bootstrap/z.yaml", stream(config_map("z")))
    repo.write("bootstrap/b.yaml", stream(config_map("a")))

    revision = Revision(Snapshot(Repository.open(repo.root), Sources(offline=True)))

    assert [each.id.name for each in revision.objects] == order.split()


@pytest.mark.parametrize(
    ("version", "operation", "blocks"), [("1.12.6", "Update", False), ("1.13.0", "Apply", True)]
)
def test_boot_only_creates_and_with_the_verb_of_its_version(cluster, version, operation, blocks):
    name = f"boot-{version}"
    bodies = [
        config_map(name, data={"n": "1"}),
        config_map(name, data={"n": "2"}),
        config_map(f"{name}b", dta={}),
    ]
    answers = talos.first_boot(cluster.api, [KubeObject(each, "") for each in bodies], Version.parse(version))
    live = cluster.api.read(bodies[0])
    assert live["data"] == {"n": "1"}
    assert [(e["manager"], e["operation"]) for e in live["metadata"]["managedFields"]] == [
        ("talos", operation)
    ]
    assert [talos.blocks(each) for each in answers] == [False, blocks]
