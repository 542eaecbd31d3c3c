"""The demo."""

from support.commands import talosmith
from support.leaks import LeakWatch


def test_the_demo_renders_diffs_and_finds_drift():
    talosmith("demo").expect(
        0, "ENC[", "validated by talosctl", "greeter: 1.0.0 -> 1.1.0", "No drift", "edited by kubectl-edit"
    )


def test_the_demo_does_without_a_server_and_leaves_nothing_behind(tmp_path, only_programs):
    only_programs("helm", "sops", "talosctl", "age-keygen")

    LeakWatch(tmp_path, "AGE-SECRET-KEY-1").run("demo").expect(0, "validated by talosctl", "need etcd")
