"""Reaching a repository's cluster."""

import contextlib
from collections.abc import Iterator

from talosmith.model.access import Access
from talosmith.model.errors import InputError
from talosmith.programs.kubernetes import Api
from talosmith.repo.files import read_text
from talosmith.repo.layout import CA_FILE
from talosmith.repo.repository import Repository


@contextlib.contextmanager
def connect(access: Access, repository: Repository) -> Iterator[Api]:
    if not access.direct:
        from talosmith.programs import kubectl

        with kubectl.connect(access.kubeconfig, access.context) as api:
            yield api
        return

    from talosmith.programs import actions, https

    try:
        ca = read_text(access.ca or repository.root / CA_FILE, str(access.ca or CA_FILE))
    except InputError as error:
        error.fix = "pass the cluster's CA with --ca; TLS is always verified"
        raise
    token = access.token if access.github_oidc is None else actions.identity_token(access.github_oidc)
    server = repository.cluster.kubernetes_url if access.server is None else access.server
    with https.connect(server, ca, token=token) as api:
        yield api
