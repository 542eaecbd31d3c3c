"""What GitHub Actions gives a job: its identity token, its event, and files for outputs and the summary."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

from talosmith.model.errors import ClusterError, DownloadError
from talosmith.programs.download import download

SUMMARY_BYTES = 1_000_000
"""GitHub drops a step's summary that is larger than 1 MiB."""


def identity_token(audience: str) -> str:
    url = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL", "")
    request_token = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "")
    if not url or not request_token:
        raise ClusterError(
            "GitHub Actions offers no identity token here",
            fix="give the job `permissions: {id-token: write}`",
        )
    if not is_safe_for_tokens(url):
        raise ClusterError(
            "ACTIONS_ID_TOKEN_REQUEST_URL is not an https:// address", fix="do not set it yourself"
        )
    url += ("&" if "?" in url else "?") + urlencode({"audience": audience})
    try:
        token = json.loads(download(url, "the job's identity token", request_token))["value"]
    except DownloadError as error:
        raise ClusterError(error.message, fix="run the job again") from None
    except (ValueError, LookupError, TypeError):
        token = None
    if not isinstance(token, str):
        raise ClusterError("GitHub's answer holds no identity token", fix="run the job again")
    return token


def is_safe_for_tokens(url: str) -> bool:
    return url.startswith("https://") or urlsplit(url).hostname in ("127.0.0.1", "localhost", "::1")


def event() -> Any:
    """The payload of the event that started the workflow."""
    return json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())


def run_url() -> str:
    return "{GITHUB_SERVER_URL}/{GITHUB_REPOSITORY}/actions/runs/{GITHUB_RUN_ID}".format_map(os.environ)


def set_outputs(outputs: Mapping[str, object]) -> None:
    """No value can set another output, since none can know the line that ends it."""
    end = os.urandom(16).hex()
    _append("GITHUB_OUTPUT", "".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items()))


def add_to_summary(markdown: str) -> None:
    _append("GITHUB_STEP_SUMMARY", markdown + "\n")


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8") as stream:
        stream.write(text)
