"""The step of the shipped workflow that writes the review."""

import os
import subprocess
import sys
from pathlib import Path

from support.apps import GIT, application, hand_over, save, thing
from talosmith.model import yaml

WORKFLOW = Path(__file__).parents[2] / ".github/workflows/review.yml"


def test_one_summary_has_both_layers_and_a_broken_app_fails_the_job(repo, no_key):
    workflow = yaml.load(WORKFLOW.read_text(), "review.yml")
    (step,) = (s["run"] for s in workflow["jobs"]["review"]["steps"] if "talosmith diff" in s.get("run", ""))
    summary = repo.base / "summary.md"
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def review():
        repo.commit()
        environment = os.environ | {"GITHUB_STEP_SUMMARY": str(summary), "PATH": path}
        return subprocess.run(["bash", "-ec", step], cwd=repo.root, env=environment).returncode

    def write(image):
        for name, file in (("early", "bootstrap/early.yaml"), ("late", "anywhere/late/pod.yaml")):
            save(repo, file, thing("Pod", name, spec={"containers": [{"name": "a", "image": image}]}))

    hand_over(repo, application("late", "late", source={"repoURL": GIT, "path": "anywhere/late"}))
    write("web:1@sha256:aaa@sha256:bbb")
    repo.commit()
    write("web:1@sha256:aaa")

    assert review() == 0
    images = summary.read_text().partition("#### Images")[2].partition("####")[0]
    assert "Pod/default/early" in images and "app late" in images and "sha256:bbb" in images

    repo.edit("anywhere/late/pod.yaml", "spec:", "spec: [")
    assert review() == 2
    assert "Not compared" in summary.read_text()
    assert [value for key, value in workflow.items() if key in ("on", "true", True)] == [
        {"pull_request": None}
    ]
