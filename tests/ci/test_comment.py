"""The action's steps that keep the comment, against a mock of GitHub's API. The report is given."""

import pytest

from support.github import BOT


@pytest.fixture
def review(runner, github, tmp_path):
    runner.pull_request(github.head)

    def review(report="the report", result="differences", **inputs):
        (tmp_path / "report.md").write_text(report)
        outputs = {"result": result, "markdown": tmp_path / "report.md"}
        runner.skipped |= {"setup": {}, "prepare": {}, "run": outputs}
        return runner.action(cache=False, **inputs)

    return review


def test_one_comment_is_found_among_many_and_no_other_is_touched(review, github):
    first = review("first report").expect(0)
    ours = github.comments.pop()
    github.add("stranger", ours["body"])
    github.add(None, ours["body"])
    github.add(BOT, f"Another workflow quotes it:\n{ours['body']}")
    for number in range(200):
        github.add("colleague", f"remark {number}")
    others = [dict(comment) for comment in github.comments]
    moved = github.add(BOT, ours["body"])

    second = review("second report").expect(0)

    assert github.comments == [*others, moved]
    assert "second report" in moved["body"] and "first report" not in moved["body"]
    assert [first.outputs["comment-url"], second.outputs["comment-url"]] == [
        ours["html_url"],
        moved["html_url"],
    ]


def test_a_clean_review_adds_no_comment_but_replaces_an_earlier_one(review, github):
    assert review("nothing", "clean").expect(0).outputs["comment-url"] == ""
    assert github.ours == []

    review("a danger")
    review("nothing", "clean").expect(0)

    [comment] = github.ours
    assert "has no differences and no errors" in comment and "a danger" not in comment


def test_each_use_keeps_its_own_comment(review, runner, github):
    uses = [{}, {"cluster": "clusters/a"}, {"cluster": "clusters/b"}, {"checkout": "other"}, {"name": "x"}]
    for inputs in uses:
        review("old", **inputs)
    review("new", cluster="./clusters/b/")
    runner.job = "another"
    review("old")

    assert [comment[-3:] for comment in github.ours] == ["old", "old", "new", "old", "old", "old"]
    assert "for `clusters/a`" in github.ours[1]


def test_the_last_report_is_withdrawn_before_the_review_starts(review, runner, github):
    review("all is well")
    runner.skipped["comment"] = {}  # as if the runner had died

    review()

    [comment] = github.ours
    assert "has no report yet" in comment and "all is well" not in comment


def test_a_rerun_of_an_old_commit_leaves_the_comment_alone(review, github):
    review("newest")
    github.head = "b" * 40

    review("outdated").expect(0, "has a newer commit")

    assert [comment.endswith("newest") for comment in github.ours] == [True]


def test_a_comment_that_can_no_longer_be_updated_is_a_warning(review, github):
    url = review().outputs["comment-url"]
    github.may_write = False

    review().expect(0, f"::warning title=talosmith::the comment {url} cannot be updated")


def test_a_token_that_cannot_even_read_the_pull_request_gives_one_notice(review, github):
    github.faults["pull"] = [(403, {})] * 2

    assert review().expect(0, "only in the step summary").commands == ["notice"]


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((403, {"X-RateLimit-Remaining": "0"}), "rate limit"),
        ((422, {}), "GitHub answered 422"),
        ((307, {"Location": "/elsewhere"}), "GitHub answered 307"),
        ((201, {}), "has no html_url"),
    ],
)
def test_any_other_refusal_fails_the_job(review, github, web, answer, cause):
    github.faults["create"] = [answer] * 2

    review().expect(2, "::error", cause)

    assert "/elsewhere" not in web.requests


@pytest.mark.parametrize(("token", "cause"), [("wrong", "does not accept the token"), ("", "is empty")])
def test_a_bad_token_fails_the_job(review, token, cause):
    review(token=token).expect(2, "::error", cause)


def test_passing_faults_and_a_lost_answer_still_give_one_comment(review, github):
    github.faults["list"], github.loses_answers = [(503, {})], True

    outcome = review().expect(0)

    assert [outcome.outputs["comment-url"]] == [comment["html_url"] for comment in github.comments]


def test_github_is_not_asked_without_a_pull_request_or_with_comments_off(review, runner, github):
    review(comment=False).expect(0)
    runner.event_name, runner.event = "push", {}
    review().expect(0)

    assert github.requests == []
