"""The identity token of a GitHub Actions job."""

import json
import os
from urllib.parse import urlencode, urlsplit

from talosmith.model.errors import ClusterError, DownloadError
from talosmith.programs.download import download


def identity_token(audience: str) -> str:
    url = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_URL", "")
    request_token = os.environ.get("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "")
    if not url or not request_token:
        raise ClusterError(
            "GitHub Actions offers no identity token here",
            fix="give the job `permissions: {id-token: write}`",
        )
    if not url.startswith("https://") and urlsplit(url).hostname not in ("127.0.0.1", "localhost", "::1"):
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
