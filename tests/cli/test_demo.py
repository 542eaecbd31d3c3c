"""The demo."""

import os
import re
from pathlib import Path

from support.commands import talosmith
from support.leaks import LeakWatch


def scenes(outcome):
    """The text of each, with the narration's lines joined."""
    return re.split(r"^## \d\. ", outcome.out.replace("\n# ", " "), flags=re.MULTILINE)[1:]


def test_the_demo_has_four_scenes(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "not-the-demos"))
    monkeypatch.setenv("SOPS_AGE_KEY_CMD", f"touch {tmp_path / 'asked'}")
    before = dict(os.environ), Path.cwd()

    outcome = talosmith("demo").expect(0)

    render, review, mistakes, forgotten = scenes(outcome)
    assert "password: ENC[" in render and re.search(r"\$ talosmith render - \| wc -l\n\d{3}\n", render)
    assert "validated by talosctl" in outcome.out
    assert re.search(r"^greeter +1\.0\.0 ", outcome.err, re.MULTILINE)

    assert re.search(r"\$ talosmith diff\nDangers\n.*app shop: PersistentVolumeClaim/.*\[pruned\]", review)
    assert "chart greeter: 1.0.0 -> 1.1.0" in review and "talosctl upgrade-k8s" in review
    assert "reaches 1 of 1 app." in review

    assert re.findall(r"^(\w+): .*\[(.*)\]$", mistakes, re.MULTILINE) == [
        ("error", "secret-ref"),
        ("warning", "unused-value"),
    ]

    _, rolled_out, not_rolled_out = forgotten.split("$ talosmith drift\n")
    assert rolled_out.startswith("No drift") and "1 Secret skipped" in not_rolled_out
    assert re.search(r"error: bootstrap/greeter-values.sops.yaml: .*\[not-rolled-out\]", not_rolled_out)

    assert (dict(os.environ), Path.cwd()) == before and not (tmp_path / "asked").exists()


def test_the_demo_does_without_a_server_and_leaves_nothing_behind(tmp_path, only_programs):
    only_programs("helm", "sops", "talosctl", "age-keygen", "kubectl", "etcd", "git")

    outcome = LeakWatch(tmp_path, "AGE-SECRET-KEY-1", "PRIVATE KEY").run("demo").expect(0)

    _, review, mistakes, forgotten = scenes(outcome)
    assert "[pruned]" in review and "[secret-ref]" in mistakes
    assert "skipped, because kube-apiserver is not installed. To get it, " in forgotten
