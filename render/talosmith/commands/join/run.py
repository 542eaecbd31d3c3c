"""All that one new node needs to join."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from talosmith.commands.join import kubelet
from talosmith.commands.join.kubeconfig import bootstrap_kubeconfig
from talosmith.commands.join.token import new_token, token_objects
from talosmith.model import progress, yaml
from talosmith.model.errors import TalosmithError
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository

_NAME = re.compile(r"(?=.{1,63}\Z)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")


@dataclass(frozen=True)
class Invitation:
    name: str
    token_id: str
    """The token's public half."""
    expires: str
    auto_approve: bool
    manifests: str = field(repr=False)
    kubeconfig: str = field(repr=False)
    kubelet_flags: list[str]
    need_kubeprism: list[str]
    """The files of components that reach the API server through a proxy that only Talos nodes have."""


@progress.task("preparing the token and the kubelet's flags")
def invite(
    repository: Repository, sources: Sources, name: str, ttl: timedelta, *, auto_approve: bool = False
) -> Invitation:
    _check_name(name, repository)
    token_id, secret = new_token()
    expires = (datetime.now(UTC) + ttl).strftime("%Y-%m-%dT%H:%M:%SZ")
    return Invitation(
        name,
        token_id,
        expires,
        auto_approve,
        yaml.dump_all(token_objects(name, token_id, secret, expires, auto_approve=auto_approve)),
        bootstrap_kubeconfig(repository, f"{token_id}.{secret}"),
        kubelet.flags(repository, sources, name),
        kubelet.need_kubeprism(repository),
    )


def _check_name(name: str, repository: Repository) -> None:
    if not _NAME.fullmatch(name):
        raise TalosmithError(
            f"{name!r} is not a node's name", fix="use at most 63 lower-case letters, digits, `-` and `.`"
        )
    for index, node in enumerate(repository.cluster.nodes):
        if node.hostname and node.name == name:
            raise repository.cluster_file.error(
                ("nodes", index),
                f"{name} is a Talos node, and a second kubelet of that name would take its place",
                "choose another name",
            )
