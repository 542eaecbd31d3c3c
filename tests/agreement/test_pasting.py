"""On Talos 1.12, the commands that `diff` prints end with no drift when they are pasted into a shell.

The rows go in rounds, each on top of the last, since a sync takes seconds.
"""

import shlex
import subprocess

import pytest

from agreement.table import TABLE
from support.cluster import workloads_roll_out
from support.commands import TALOSMITH
from support.site import ADDRESSES

ROUNDS = ("objects", "machine", "upgrade", "nodes")
ROWS = [row for row in TABLE if not row.not_pasted]


def paste(bench, exports):
    lines = ["set -ex", exports, f'talosmith() {{ {shlex.join(TALOSMITH)} --offline "$@"; }}']
    for step in bench.json("diff").expect(1).of("roll-out"):
        if step["message"].startswith("Wait until `talosctl get manifests`"):
            reach = f"--nodes {ADDRESSES['cp1']} --endpoints {bench.access['talos']}"
            lines.append(f"talosctl get manifests {reach} >/dev/null")
        else:
            lines.append(step["detail"])
    # `upgrade-k8s` waits for each workload that it changes.
    with workloads_roll_out(bench.cluster, ready_in="default"):
        return subprocess.run(
            ["sh"], input="\n".join(lines), cwd=bench.repo.root, capture_output=True, text=True, timeout=600
        )


@pytest.fixture(scope="module")
def rounds(new_bench):
    """For each: how the shell ended, and what `drift` and `apply` then say."""
    results, done = {}, []
    with new_bench().running() as bench:
        bench.begin(ROWS, 12)
        exports = bench.repo.run("credentials", bench.repo.base / "access").expect(0).out
        kubeconfig = f"--kubeconfig={bench.cluster.kubeconfig}"
        for name in ROUNDS:
            done += [row for row in ROWS if row.paste == name]
            bench.write(done)
            shell = paste(bench, exports)
            results[name] = (
                shell,
                bench.json("drift", "--secrets", kubeconfig),
                bench.json("apply", "--dry-run"),
            )
            bench.write(done)  # which removes the render
            bench.repo.commit()
        return results


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_no_object_of_the_row_has_drifted(rounds, row):
    shell, drift, _ = rounds[row.paste]

    assert shell.returncode == 0, shell.stderr
    assert [
        finding for finding in drift.findings if row.owns(finding) and finding["severity"] != "note"
    ] == []


@pytest.mark.parametrize("name", ROUNDS)
def test_nothing_is_left_to_do(rounds, name):
    """`drift` does not see a node's config, and `apply` does."""
    shell, drift, apply = rounds[name]

    assert shell.returncode == 0, shell.stderr
    drift.expect(0, "No drift")
    assert apply.expect(0).of("roll-out") == []
