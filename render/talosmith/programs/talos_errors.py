"""Translating talosctl's errors about a node into messages that are safe to show.

A node's refusal holds a diff of both configs, and the API server's quotes the object. No filter can
clean those, so a message is only ever recognised, never passed on.
"""

import re
from collections.abc import Iterable
from enum import Enum, auto

from talosmith.model.errors import ClusterError
from talosmith.model.objects import ObjectId


class Cause(Enum):
    UNREACHABLE = auto()
    OTHER_CA = auto()
    NO_SUCH_RESOURCE = auto()
    NEW_KIND = auto()
    """Before Talos 1.13, a sync does not see the CRDs that it has just created."""
    JOB_EXISTS = auto()
    NOT_YET = auto()
    """The node will take the same call in a moment."""
    JOB_EXPIRED = auto()
    """Everything was applied, but a Job was gone before the wait saw it finish."""
    OTHER = auto()


class NodeError(ClusterError):
    def __init__(self, cause: Cause, message: str, fix: str) -> None:
        super().__init__(message, fix=fix)
        self.cause = cause


_NETWORK = re.compile(
    r"connection (refused|reset)|no route to host|network is unreachable|i/o timeout|no such host"
    r"|produced zero addresses"
)
# What follows these is talosctl's help, or quotes the config. Either may hold any of the words below.
_NOT_THE_CAUSE = re.compile(r"^Usage:$|^diff:$|(?<=unknown keys found)", re.MULTILINE)
_CLOCKS = "check the clocks of this machine and of the node"
_NOT_READY = "use kubectl to find out why it is not ready, correct that in git, and run apply again"
# A pattern, what it means, and the way out.
_KNOWN = (
    (
        r'^unknown (flag|shorthand flag|command)|^invalid argument ".*" for ".*" flag',
        "this talosctl does not know a flag or its value",
        "use the talosctl of the nodes' minor version",
    ),
    (
        r"message larger than max",
        "the config exceeds Talos's limit of 32 MiB for a message; reading a config back sends it twice",
        "move large CRDs to externalManifests; `talosmith check` lists them",
    ),
    (
        r"etcd data directory is not empty",
        "it has etcd data already",
        "run apply again, which checks the control planes again",
    ),
    (
        r"error validating etcd for upgrade",
        "it finds that etcd would not survive its reboot",
        "`talosctl etcd status` and `talosctl etcd members` show why",
    ),
    (
        r"sha256 checksum not found|snapshot file integrity check failed|invalid database|checksum error",
        "the snapshot is cut short or damaged",
        "try again, or through another control plane",
    ),
    (
        r"error validating installer image|error pulling upgrade image",
        "it cannot pull or run the installer image",
        "check the pin and the schematic, which you must upload to the Image Factory once",
    ),
    (
        r"upgrade failed with exit code|pre-flight checks failed",
        "the installer failed, or refuses this Talos upgrade or this Kubernetes version",
        "run the `talosctl upgrade` of the plan by hand to read its output",
    ),
    # Before the certificates, since a registry's may be what failed.
    (
        r"(failed|error) pre-pulling",
        "a node cannot pull the new images",
        "check the pin, and that the node can reach the registry",
    ),
    (
        r"admission webhook|failed calling webhook",
        "an admission webhook refused or did not answer",
        "check that the webhook's Pods run, and run apply again",
    ),
    (
        r"compatibility with version \S+ is not supported|unsupported upgrade path",
        "this talosctl does not know the nodes' Talos version, or this Kubernetes upgrade",
        "use the talosctl of the nodes' minor version",
    ),
    (
        r"can't be applied in immediate mode",
        "this change needs a reboot",
        "run again with --mode=reboot, or with --mode=staged to reboot later",
    ),
    (
        r'unknown keys found|": not registered',
        "its Talos does not know a key or a kind in the config",
        "upgrade Talos first, or keep configVersion at the version that the node runs",
    ),
    (
        r"too (old|new) to be used with Talos",
        "its Talos does not support this Kubernetes version",
        "upgrade Talos first, or change the Kubernetes pin",
    ),
    (
        r"either install disk or diskSelector|install disk selector",
        "the config has no valid choice of install disk",
        "`talosctl get disks` lists them; name one in a patch",
    ),
    (
        r"no disks matched the expression",
        "it has no such install disk",
        "`talosctl get disks` lists them; name one in a patch",
    ),
    (r"x509: certificate has expired|tls: expired certificate", "a certificate is not valid now", _CLOCKS),
    (
        r"x509: (certificate is (not )?valid for|cannot validate certificate for)",
        "its certificate does not name this address",
        "add it to machine.certSANs or cluster.apiServer.certSANs, or change `access` in cluster.yaml",
    ),
    (
        r"error parsing certificate fingerprint",
        "that is not a fingerprint",
        "copy --cert-fingerprint from the node's console",
    ),
    (
        r"doesn't match the provided fingerprints",
        "its certificate does not have that fingerprint",
        "compare --cert-fingerprint with the node's console",
    ),
    (
        r"tls: certificate required",
        "it has a config already, and so asks for a certificate",
        "run again without --insecure",
    ),
    (
        r"code = PermissionDenied|tls: (bad|unknown) certificate",
        "it does not accept an admin certificate signed by this secrets bundle",
        _CLOCKS,
    ),
    (
        r"field is immutable|updates to statefulset spec|cannot change roleRef",
        "a field cannot be changed in place",
        "`talosmith rehearse --base REV` names it; undo the change, or delete the object and run apply again",
    ),
    (
        r"\" is invalid|cannot be handled as|failed to create typed patch",
        "the API server rejects an object",
        "`talosmith rehearse` shows why",
    ),
    (
        # The headings of the table in go-kubernetes's kubernetes/upgrade/checks.go.
        r"^NODE +COMPONENT +REMOVED (ADMISSION PLUGIN|FEATURE GATE|FLAG)|^REMOVED RESOURCE +COUNT",
        "the new Kubernetes lacks a flag, a feature gate, an admission plugin or an API that is in use",
        "read its release notes, and remove what they name",
    ),
    (r"failed updating kube-proxy", "kube-proxy could not be updated", "run apply again"),
    (r"failed updating service", "a control-plane Pod did not come up", _NOT_READY),
    (r"failed upgrading kubelet", "a kubelet did not come up", _NOT_READY),
    (
        r"timeout waiting for:? \[|stalled resources|deployment \S+ (ready replicas|generation) \d+ !="
        r"|expected (current number|number|observed generation) .*to be \d+, got",
        "a workload did not become ready",
        _NOT_READY,
    ),
)


def explain(stderr: str, what: str, by_hand: str, objects: Iterable[ObjectId] = ()) -> NodeError:
    """`what` failed. `by_hand` shows the whole message, and `objects` are those that it may be about."""
    text = _NOT_THE_CAUSE.split(re.sub(r"^WARNING: .*", "", stderr, flags=re.MULTILINE))[0]
    if re.search(r"authentication handshake failed: .*certificate signed by unknown authority", text):
        return NodeError(
            Cause.OTHER_CA,
            f"{what}: its CA is not this repository's, so it belongs to another cluster",
            "check its address in cluster.yaml; after `talosctl rotate-ca`, update the secrets bundle",
        )
    if re.search(r'resource "[^"]+" is not registered', text):
        return NodeError(
            Cause.NO_SUCH_RESOURCE, f"{what}: it lacks a resource that Talos has", "check its address"
        )
    if early := re.search(
        r"(bootstrap is not available|time is not in sync|not ready for recovery) yet", text
    ):
        return NodeError(
            Cause.NOT_YET, f"{what}: {early[0]}", "check that it reaches a time server, and try again"
        )
    about = [id for id in objects if _names(text, id)]
    if about:
        what += f" on {', '.join(map(str, about[:5]))}"
    if recurring := _mended_by_syncing_again(text):
        return NodeError(recurring[0], f"{what}: {recurring[1]}", "run apply again")
    for pattern, meaning, fix in _KNOWN:
        if re.search(pattern, text, re.IGNORECASE | re.MULTILINE):
            return NodeError(Cause.OTHER, f"{what}: {meaning}", fix)
    if (network := _NETWORK.search(text)) or "code = Unavailable" in text:
        return NodeError(
            Cause.UNREACHABLE,
            f"{what}: {network[0] if network else 'no connection'}",
            "check the network, and the addresses in cluster.yaml",
        )
    code = re.search(r"rpc error: code = ([A-Z][A-Za-z]{3,18}) desc", text)
    return NodeError(
        Cause.OTHER,
        f"{what}{f' ({code[1]})' if code else ''}; the message is withheld, since it may quote secrets",
        f"to read it, use `talosmith credentials`, and run this where nobody sees the screen:\n{by_hand}",
    )


def _mended_by_syncing_again(text: str) -> tuple[Cause, str] | None:
    waited_for = re.findall(r"(\w+)/\S+ status: '(\w+)'", text)
    if set(waited_for) == {("Job", "NotFound")}:
        return Cause.JOB_EXPIRED, "a Job expired while talosctl waited for it"
    if re.search(r'Job\.batch "[^"]+" is invalid', text) and "field is immutable" in text:
        return Cause.JOB_EXISTS, "a Job cannot be changed in place"
    if "no matches for kind" in text:
        return Cause.NEW_KIND, "the API server does not know its kind"
    return None


def _names(text: str, id: ObjectId) -> bool:
    """As the API server, the REST mapper and the wait each spell an object."""
    if id.name not in text:
        return False
    kind, name = re.escape(id.kind), re.escape(id.name)
    spellings = rf'\b{kind}(\.\S+)? "{name}"|object {name}: .*"{kind}"|\b{kind}/(\S+/)?{name}(?![\w.-])'
    return bool(re.search(spellings, text))
