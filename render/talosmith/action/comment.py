"""One comment on the pull request. These are the only steps that get the token."""

import hashlib
import os
import posixpath
from pathlib import Path

from talosmith.action import inputs, log
from talosmith.model.errors import TalosmithError
from talosmith.model.paths import lookup
from talosmith.programs import actions
from talosmith.programs.github import GitHubError, NotAllowedError, PullRequest, connect
from talosmith.report.markdown import MAX_LENGTH, code

ROOM = MAX_LENGTH - 1_000
"""For the report, in bytes. The rest is for the comment's first lines."""
_VERDICTS = {
    "clean": "has no differences and no errors",
    "differences": "has differences, and `check` found no errors",
    "errors": "**has errors**",
    "incomplete": "**could not be reviewed in full**",
}


def withdraw() -> int:
    """Replace the last report, which is about an earlier commit."""
    try:
        _keep("**has no report yet**: its review is running, or was stopped", "", create=False)
    except NotAllowedError:
        pass  # `write` says so
    except GitHubError as error:  # the review is still of use, and its last step tries again
        log.error(error, "warning")
    return 0


def write() -> int:
    result = os.environ["RESULT"]
    if result:
        report = Path(os.environ["MARKDOWN"]).read_text("utf-8")
        verdict = _VERDICTS[result]
    else:
        report, verdict = "", "**was not reviewed**: the job failed or was cancelled"
    try:
        # A pull request that does not touch the cluster gets no comment.
        url = _keep(verdict, report, create=result != "clean")
    except NotAllowedError as error:
        log.note(f"{error.message}, so the report is only in the step summary")
        return 0
    actions.set_outputs({"url": url})
    return 0


def _keep(verdict: str, report: str, *, create: bool) -> str:
    """Give our comment this text. Returns its URL, or nothing if none was written."""
    event = actions.event()
    number, commit = lookup(event, "pull_request", "number"), lookup(event, "pull_request", "head", "sha")
    if not number:
        return ""
    if not inputs.text("token"):
        raise GitHubError("the input `token` is empty", fix="give a token, or set `comment: false`")
    label = inputs.text("name") or inputs.text("cluster")
    about = f" for {code(label[:60])}" if label not in ("", ".") else ""
    marker = _marker()
    body = f"{marker}\n[talosmith]({actions.run_url()}){about}: commit {commit} {verdict}.\n\n{report}"
    with connect(inputs.text("token"), number) as pull_request:
        # Someone may have run an old job again.
        if pull_request.head() != commit:
            log.note("the pull request has a newer commit, so its comment is left to that commit's job")
            return ""
        url = _replace(pull_request, marker, body)
        if url or not create:
            return url
        try:
            return pull_request.add_comment(body)
        except NotAllowedError:
            raise
        except GitHubError:  # GitHub may have stored the comment all the same
            return _replace(pull_request, marker, body) or pull_request.add_comment(body)


def _replace(pull_request: PullRequest, marker: str, body: str) -> str:
    url = ""
    # Anyone can write the marker, and another workflow's comment may quote it.
    for comment in pull_request.own_comments():
        if comment.body.startswith(marker):
            try:
                url = pull_request.edit_comment(comment, body)
            except NotAllowedError:
                stale = f"the comment {comment.url} cannot be updated, and may be about an earlier commit"
                log.error(TalosmithError(stale, fix="delete it, or allow `pull-requests: write`"), "warning")
                raise
    return url


def _marker() -> str:
    """It differs between workflows, jobs and folders, unless the input `name` decides."""
    workflow = os.environ["GITHUB_WORKFLOW_REF"].partition("@")[0].rpartition("/")[2]
    folders = [path and posixpath.normpath(path) for path in map(inputs.text, ("checkout", "cluster"))]
    identity = inputs.text("name") or ascii([workflow, os.environ["GITHUB_JOB"], *folders])
    return f"<!-- talosmith {hashlib.sha256(os.fsencode(identity)).hexdigest()[:16]} -->"
