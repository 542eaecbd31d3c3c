"""A bootstrap token, and the objects that give it its rights."""

import secrets
import string

from talosmith.model.objects import RBAC, Body

_APPROVAL = "system:certificates.k8s.io:certificatesigningrequests"


def new_token() -> tuple[str, str]:
    """Its public ID, and its secret."""
    return _random(6), _random(16)


def token_objects(name: str, token_id: str, secret: str, expires: str, *, auto_approve: bool) -> list[Body]:
    # With the token's ID in it, no binding that an earlier `join` left behind applies to this token.
    group = f"system:bootstrappers:{name.replace('.', '-')}:{token_id}"
    token = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": f"bootstrap-token-{token_id}", "namespace": "kube-system"},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "description": f"Lets {name} join. Made by talosmith.",
            "token-id": token_id,
            "token-secret": secret,
            "expiration": expires,
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": group,
        },
    }
    objects = [token, _binding(f"{name}:request", "system:node-bootstrapper", "Group", group)]
    if auto_approve:
        objects += [
            _binding(f"{name}:approve", f"{_APPROVAL}:nodeclient", "Group", group),
            _binding(f"{name}:renew", f"{_APPROVAL}:selfnodeclient", "User", f"system:node:{name}"),
        ]
    return objects


def _random(length: int) -> str:
    return "".join(secrets.choice(string.ascii_lowercase + string.digits) for _ in range(length))


def _binding(name: str, role: str, kind: str, subject: str) -> Body:
    return {
        "apiVersion": f"{RBAC}/v1",
        "kind": "ClusterRoleBinding",
        "metadata": {"name": f"talosmith:join:{name}"},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
        "subjects": [{"apiGroup": RBAC, "kind": kind, "name": subject}],
    }
