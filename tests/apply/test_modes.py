"""Reboots, tries and first installs."""

import base64
import hashlib

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from support.cluster import wait_for
from support.site import NOWHERE, settings

LABEL = "machine: {nodeLabels: {zone: attic}}\n"
NEEDS_REBOOT = "machine: {env: {GRPC_GO_LOG_SEVERITY_LEVEL: error}}\n"


def modes(node):
    return [mode for mode, _ in node.applied]


def test_a_reboot_has_to_be_asked_for_and_ends_before_the_next_one_begins(site):
    first = site.start("cp1", "cp2")
    site.repo.talos(NEEDS_REBOOT)
    site.repo.write("bootstrap/app.yaml", settings("low"))

    site.apply("--yes").expect(2, "this change needs a reboot", "--mode=reboot")
    assert site.untouched

    site.repo.remove("bootstrap/app.yaml")
    first.booting_reads, left = 1000, []
    site.nodes["cp2"].on_apply = lambda mode: left.append(first.is_booting)
    site.apply("--yes", "--mode=reboot", "--wait=1s").expect(2, "it is still booting", "no further node")
    assert left == []

    first.booting_reads = 2
    first.boot()
    site.apply("--yes", "--mode=reboot").expect(0, "1 of 2 nodes")
    assert modes(first) == ["reboot"] and left == [False]


def test_a_node_need_show_no_more_than_its_config_and_its_manifests(site):
    site.repo.talos("apiVersion: v1alpha1\nkind: HostnameConfig\nauto: stable\n")
    node = site.start()
    node.offers = ("machineconfig", "manifests")
    site.repo.talos(NEEDS_REBOOT)

    site.apply("--yes", "--mode=auto", "--allow=Node/cp1").expect(0, "it may get another name")

    assert modes(node) == ["auto"]


def test_a_staged_config_is_not_overwritten_by_a_sync(site):
    node = site.start()
    site.repo.talos(NEEDS_REBOOT)
    site.repo.write("bootstrap/app.yaml", settings("low"))

    site.apply("--yes", "--mode=staged").expect(
        0, f"talosctl reboot --nodes 192.0.2.11 --endpoints {site.talos.address}"
    )

    assert "SEVERITY" in node.saved and "SEVERITY" not in node.running
    assert not site.synced


def test_a_confirmed_try_survives_a_reboot(site):
    node = site.start()
    site.repo.talos(LABEL)
    node.on_apply = lambda mode: node.cancel_undo()  # however slow this machine is

    site.at_a_terminal(lambda question: "y", "--mode=try", "--try-for=1s").expect(0, "Keep it?")

    assert modes(node) == ["try", "no-reboot"]
    node.boot()
    assert "attic" in node.running


def test_a_try_that_cuts_the_node_off_is_never_saved(site):
    node = site.start()
    site.repo.talos(LABEL)
    node.on_apply = lambda mode: setattr(node, "down", True)

    site.apply("--yes", "--mode=try", "--try-for=1s").expect(2, "goes back to its old config")

    wait_for(lambda: "attic" not in node.running)
    assert modes(node) == ["try"]


def test_a_yes_that_comes_after_the_try_has_ended_saves_nothing(site):
    node = site.start()
    site.repo.talos(LABEL)
    before = node.running
    node.on_apply = lambda mode: node.cancel_undo()

    def answer(question):
        if "Keep it?" in question:
            node.boot(before)
        return "y"

    site.at_a_terminal(answer, "--mode=try", "--try-for=1s").expect(2, "before the answer came")
    assert modes(node) == ["try"]


def test_a_try_that_was_left_unconfirmed_is_saved_though_the_running_config_is_gits(site):
    node = site.start()
    node.apply(node.running.replace("debug: false", "debug: true"), "try", 600)
    site.repo.talos("debug: true\n")
    assert node.saved is None

    site.apply("--yes", "--mode=try").expect(0, "may not be the one saved for its next boot")

    assert modes(node) == ["try", "no-reboot"]
    assert "debug: true" in node.saved


def test_first_install(site):
    node = site.start(installed=False)
    site.access(NOWHERE)
    key = x509.load_pem_x509_certificate(site.talos.identity.certificate.encode()).public_key()
    digest = hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).digest()
    right, wrong = (f"--cert-fingerprint={base64.b64encode(each).decode()}" for each in (digest, bytes(32)))
    bootstrap = f"talosctl bootstrap --nodes 192.0.2.11 --endpoints {site.talos.address}"

    site.apply("--yes").expect(2, "cp1 has no config yet", "--insecure")
    site.apply("--yes", "--insecure", wrong).expect(2, "does not have that fingerprint")
    assert not node.applied

    site.apply("--yes", "--insecure", right).expect(0, "cp1: installed", bootstrap)
    site.apply("--yes", "--insecure").expect(0, "Nothing to send", bootstrap)
    assert modes(node) == ["auto"]


def test_flags_that_do_not_go_together(repo):
    repo.configure(endpoint=NOWHERE, access={"talos": "127.0.0.1:9"})
    for flags, message in {
        ("--try-for=1m",): "add --mode=try",
        ("--cert-fingerprint=x",): "add --insecure",
        ("--insecure", "--mode=try"): "does not apply to a first install",
        ("--wait=soon",): "not a length of time",
        ("--allow=a/b/c/d",): "not a target",
    }.items():
        repo.run("apply", *flags).expect(2, message)
