"""The action's review, from the steps of action.yml."""

import json
import shutil
import site
import sysconfig
from pathlib import Path

import pytest

from support import charts
from support.apps import GIT, application, hand_over, save, thing
from support.commands import program
from support.runner import ACTION, gitlab_job
from talosmith import __version__
from talosmith.programs import catalog
from talosmith.programs.cache import cache_folder

SETTINGS = "bootstrap/settings.yaml"
HOSTILE = "$(touch pwned) `touch pwned` \"; touch pwned; ' ##[add-mask]x\n::stop-commands::x\nresult=clean"


def test_the_shipped_workflow_installs_talosmith_and_reviews_both_layers(
    repo, runner, github, push, monkeypatch
):
    """Every script runs in bash. pip has no index, and finds the dependencies in this environment."""
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": runner.temp / "talosmith/venv"}))
    packages.mkdir(parents=True)
    (packages / "tests.pth").write_text("\n".join(site.getsitepackages()))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each step compiles talosmith again
    runner.skipped, runner.vars = {}, {"TALOSMITH_ACTION": ACTION}
    repo.edit(SETTINGS, "low", "high")
    hand_over(repo, application("late", "late", source={"repoURL": GIT, "path": "anywhere/late"}))
    save(
        repo,
        "anywhere/late/pod.yaml",
        thing("Pod", "late", spec={"containers": [{"name": "a", "image": "b"}]}),
    )
    for module in ("pip.py", "venv.py", "json.py", "talosmith/__init__.py"):
        repo.write(module, "raise SystemExit('code from the pull request ran')")
    push()

    outcome = runner.workflow(".github/workflows/review.yml").expect(0)

    [comment] = github.ours
    assert f"commit {github.head} has differences" in comment and comment.endswith(outcome.summary[:-1])
    assert "high" in comment and "app late" in comment and "cilium" not in comment
    assert runner.tokens_given == ["withdraw", "comment"]
    assert (packages / "talosmith/action").is_dir()
    assert __version__ in program(Path(runner.path.partition(":")[0], "talosmith"), "--version")


@pytest.mark.parametrize("value", ["", "talosmith", f"{ACTION}\nref=other"])
def test_the_workflow_says_how_to_name_the_action(runner, push, value):
    runner.vars = {"TALOSMITH_ACTION": value}

    runner.workflow(".github/workflows/review.yml").expect(2, "::error::Set the repository variable")


def test_the_workflow_of_an_earlier_release_still_reviews(repo, runner, push):
    repo.edit(SETTINGS, "low", "high")
    push()

    outcome = runner.workflow("tests/promises/release-2/workflows/review.yml").expect(0)

    assert "high" in outcome.summary and "No mistakes" in outcome.summary


def test_the_result_follows_the_pull_request_and_no_failure_is_green(repo, runner, github, push):
    def review(code, result):
        push()
        outcome = runner.action().expect(code)
        assert outcome.outputs["result"] == result
        assert json.loads(Path(outcome.outputs["json"]).read_text())["complete"] == (code != 2)
        return outcome

    assert review(0, "clean").outputs["dangers"] == "0" and github.ours == []

    repo.edit(SETTINGS, "namespace: default", "namespace: absent")
    assert f"::error file={SETTINGS}" in review(1, "errors").text
    assert "**has errors**" in github.ours[0]

    repo.edit(SETTINGS, "level:", "level: [")
    assert review(2, "incomplete").outputs["dangers"] == ""
    [comment] = github.ours
    assert "could not be reviewed in full" in comment and SETTINGS in comment


def test_on_a_fork_the_report_is_in_the_summary_and_its_text_stays_text(repo, runner, github, push):
    github.may_write = False
    repo.edit(SETTINGS, "low", json.dumps(HOSTILE))
    repo.write(f"bootstrap/{HOSTILE}.yml.txt", "a: b")
    repo.write(f"bootstrap/{HOSTILE}.yaml", "a: b")
    push(title=HOSTILE, body=HOSTILE, base={"ref": HOSTILE})
    runner.event["pull_request"]["head"]["ref"] = HOSTILE

    outcome = runner.action(name=HOSTILE).expect(2, "only in the step summary", "stop-commands")

    assert "pwned" in outcome.summary and github.comments == []
    assert set(outcome.commands) <= {"error", "warning", "notice"}
    assert outcome.outputs["result"] == "incomplete" and not list(repo.base.rglob("pwned"))


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({"job": HOSTILE}, "set it to review or drift"),
        ({"comment": "yes"}, "set it to true or false"),
        ({"checkout": HOSTILE}, "names no folder"),
        ({"cluster": HOSTILE}, "there is no bootstrap/cluster.yaml"),
        ({"server": HOSTILE}, "is not used by the job review"),
        ({"job": "drift", "selections": "--bogus '##[add-mask]x'"}, "is not a selection"),
        ({"job": "drift", "selections": "--print-rbac someone"}, "is not a selection"),
        ({"job": "drift", "selections": "'unclosed"}, "is not a selection"),
    ],
)
def test_a_bad_input_is_one_error(repo, runner, inputs, cause):
    outcome = runner.action(**inputs).expect(2, cause)

    assert outcome.commands == ["error"] and outcome.outputs["result"] == "incomplete"
    assert not list(repo.base.rglob("pwned"))


def test_a_job_that_fails_before_the_review_says_so_in_the_comment(runner, github):
    runner.pull_request(github.head)

    runner.action(offline="perhaps").expect(2)

    assert ["was not reviewed" in comment for comment in github.ours] == [True]


def test_a_report_that_is_too_long_for_a_comment_is_whole_in_the_summary(repo, runner, github, push):
    names = [f"{'n' * 240}{number}" for number in range(150)]
    save(repo, "bootstrap/more.yaml", *(thing("ConfigMap", name, name[-20:]) for name in names))
    push()

    outcome = runner.action(cluster=".").expect(1)

    [comment] = github.ours
    assert 30_000 < len(comment.encode()) < 65_536 < len(outcome.summary)
    assert " more; " in comment and " more; " not in outcome.summary
    assert comment.count("\n### ") == 2


def test_the_base_revision_is_never_guessed(repo, runner, github, push):
    base = repo.git("rev-parse", "HEAD").strip()
    repo.edit(SETTINGS, "low", "high")
    repo.commit()
    runner.pull_request(repo.commit())  # the head itself, whose last commit changes nothing
    runner.action().expect(2, "is not this pull request's merge commit")

    runner.event_name, runner.event = "push", {"before": "0" * 40}
    runner.action().expect(2, "this event has no base revision")

    runner.event = {"before": base}
    assert runner.action().expect(0).outputs["result"] == "differences"


def test_a_checkout_without_the_pull_request_is_never_green(repo, runner, github, push):
    base = repo.git("rev-parse", "HEAD").strip()
    repo.edit(SETTINGS, "low", "high")
    push()
    (repo.root / ".git/shallow").write_text(repo.git("rev-parse", "HEAD"))  # git now hides its parents
    assert runner.action(base=base).expect(0).outputs["result"] == "differences"

    runner.event_name = "pull_request_target"  # which checks out the default branch
    repo.git("checkout", "--quiet", base)

    for inputs in ({}, {"base": base}):
        runner.action(**inputs).expect(2, "the checkout is not this pull request")
        assert "could not be reviewed" in github.ours[0]


def test_charts_come_from_the_cache(repo, runner, push, web, monkeypatch):
    monkeypatch.delenv("TALOSMITH_VENDOR")
    web.add_chart("web", "1.0.0", charts.archive("web"))
    repo.write("bootstrap/web-values.yaml", charts.pin("web", url=web.url))
    repo.configure(charts={"web": {"namespace": "default"}})
    push()
    runner.action(comment=False).expect(0)
    shutil.rmtree(cache_folder())
    web.requests.clear()

    runner.action(comment=False).expect(0)

    assert web.requests == [] and len(runner.cache) == 1


def test_missing_programs_are_installed_and_cached_unless_everyone_would_get_them(
    repo, runner, web, only_programs, release_mirror
):
    only_programs("helm", "git", "bash")
    runner.skipped["run"] = {}

    for event, saved, downloads in (("pull_request_target", 0, True), ("push", 1, True), ("push", 1, False)):
        runner.event_name = event
        web.requests.clear()
        runner.action().expect(0)

        assert "1.12.6" in program(catalog.installed_folder() / "talosctl") and catalog.find("kustomize")
        assert (len(runner.cache), bool(web.requests)) == (saved, downloads)
        shutil.rmtree(cache_folder())

    web.routes.clear()
    runner.action(cache=False).expect(
        2, "::error title=talosmith::`talosmith tools install kustomize` failed"
    )


def test_the_gitlab_review_passes_on_differences_and_fails_without_a_base(repo, no_key, push, release_mirror):
    base = repo.git("rev-parse", "HEAD").strip()
    repo.edit(SETTINGS, "low", "high")
    repo.commit()
    source = "git+https://git.example.com/talosmith@v1"

    def review(base):
        return gitlab_job("review", repo, TALOSMITH_SOURCE=source, CI_MERGE_REQUEST_DIFF_BASE_SHA=base)

    review(base).expect(0, f"pip install --quiet -- {source}", "high", "No mistakes")
    assert "high" in repo.read("review.txt") and repo.git("status", "--short") == "?? review.txt\n"
    review("").expect(2, "does not know the revision", "No mistakes")
    gitlab_job("review", repo).expect(1, "TALOSMITH_SOURCE: set this CI/CD variable")
