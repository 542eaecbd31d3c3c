"""The ways of reaching a cluster's API server."""

from dataclasses import dataclass, field
from pathlib import Path

from talosmith.model.errors import TalosmithError


@dataclass(frozen=True, kw_only=True)
class Access:
    """A kubeconfig, by default the user's; or a server with a token, given or from GitHub Actions."""

    kubeconfig: Path | None = None
    context: str | None = None
    server: str | None = None
    ca: Path | None = None
    token: str | None = field(default=None, repr=False)
    github_oidc: str | None = None

    def __post_init__(self) -> None:
        if self.direct and (self.kubeconfig or self.context):
            raise TalosmithError(
                "a kubeconfig cannot be combined with a server, CA or token",
                fix="use either --kubeconfig and --context, or --server, --ca and a token",
            )
        if self.direct and (self.token is None) == (self.github_oidc is None):
            raise TalosmithError(
                "a direct connection to the server needs exactly one token",
                fix="pass --token-file or --github-oidc",
            )

    @property
    def direct(self) -> bool:
        return any(each is not None for each in (self.server, self.ca, self.token, self.github_oidc))
