import pytest

from talosmith.programs import process
from talosmith.programs.talos_errors import Cause, explain

WITHHELD = "the message is withheld"
REMOVED = "the new Kubernetes lacks"


@pytest.mark.parametrize("command", ["apply-config", "upgrade-k8s", "get"])
def test_the_usage_text_is_no_cause(command):
    stderr = process.run("talosctl", [command, "--no-such-flag"]).stderr
    usage = stderr[stderr.index("\nUsage:\n") :]

    def explained(text):
        return explain(text, "it failed", "talosctl")

    assert "this talosctl does not know a flag" in explained(stderr).message
    assert WITHHELD in explained(f"a command went wrong\n{usage}").message
    assert explained(f"command: connection refused\n{usage}").cause is Cause.UNREACHABLE
    assert REMOVED in explained(f"\nNODE   COMPONENT   REMOVED FLAG\nn   kubelet   flag\n{usage}").message


@pytest.mark.parametrize(
    ("stderr", "words"),
    [
        (
            "\nNODE        COMPONENT        REMOVED ADMISSION PLUGIN\n192.0.2.1   kube-apiserver   X\n",
            REMOVED,
        ),
        ("\nNODE        COMPONENT        REMOVED FEATURE GATE\n192.0.2.1   kube-scheduler   X\n", REMOVED),
        ("\nNODE        COMPONENT   REMOVED FLAG\n192.0.2.1   kubelet     x\n", REMOVED),
        (
            "\nREMOVED RESOURCE                     COUNT   \npodsecuritypolicies.v1beta1.policy   1   \n",
            REMOVED,
        ),
        ('invalid argument "reboot" for "-m, --mode" flag: possible options', "does not know a flag"),
        ("leaf peer certificate doesn't match the provided fingerprints: [x]", "does not have that finger"),
        ('error parsing certificate fingerprint "x": illegal base64 data', "not a fingerprint"),
        ("code = Unavailable desc = remote error: tls: certificate required", "has a config already"),
        ("unknown keys found during decoding:\nnote: admission webhook, no matches for kind", "know a key"),
        ('"NewConfig" "v1alpha1": not registered', "know a key or a kind"),
        ('resource "links.net.talos.dev" is not registered', "lacks a resource"),
        ('service "etcd" is not registered on any nodes', WITHHELD),
        ("either install disk or diskSelector should be defined", "no valid choice of install disk"),
        ('EFI partition not found on install disk "sda"', WITHHELD),
        ("failed pre-pulling images: x509: certificate has expired", "cannot pull the new images"),
        ("failed updating kube-proxy: error patching config", "kube-proxy could not be updated"),
        ("deployment web ready replicas 0 != replicas 1", "did not become ready"),
        ("deployment web generation 2 != observed generation 1", "did not become ready"),
        ("expected number available for cilium to be 3, got 2", "did not become ready"),
        ("expected current number up-to-date for cilium to be 3, got 2", "did not become ready"),
        ('Apply failed with 1 conflict: conflict with "kubectl": .spec.replicas', WITHHELD),
        ("rpc error: code = FailedPrecondition desc = time is not ready", WITHHELD),
    ],
)
def test_a_message_is_taken_for_what_it_says(stderr, words):
    assert words in explain(stderr, "it failed", "talosctl").message
