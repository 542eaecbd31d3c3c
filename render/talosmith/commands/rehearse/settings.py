"""The part of a control plane's config that decides what its API server accepts."""

import json
import os
from typing import Any

from talosmith.commands.rehearse.revision import ControlPlane
from talosmith.model import machine_config
from talosmith.model.errors import ProgramError
from talosmith.model.findings import Finding
from talosmith.model.paths import items_at, lookup

# No other argument is passed on: some would have the server read files, or call an identity provider.
_PASSED_ON = ("feature-gates", "runtime-config", "service-node-port-range")
# A webhook's address may be a real one. The other two wait for controllers, and none runs here.
_PLUGINS_OFF = "MutatingAdmissionWebhook,ValidatingAdmissionWebhook,ServiceAccount,ResourceQuota"
# No webhook or APIService is ever stored as written, but an admission policy could turn an object into one.
# So all that the server dials, other than etcd, has to go through a proxy that does not exist.
_DEAD_END = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": os.devnull}}}
_NO_EGRESS = {
    "apiVersion": "apiserver.k8s.io/v1beta1",
    "kind": "EgressSelectorConfiguration",
    "egressSelections": [{"name": name, "connection": _DEAD_END} for name in ("cluster", "controlplane")],
}


def server_settings(control_plane: ControlPlane) -> tuple[list[str], dict[str, str]]:
    """The arguments and files for `sandbox.starting`."""
    documents = control_plane.documents
    cluster = machine_config.main_document(documents).get("cluster")

    def setting(kind: str, older: str, key: str) -> Any:
        holders = [*machine_config.of_kind(documents, kind), lookup(cluster, older)]
        return next(filter(None, (lookup(each, key) for each in holders)), None)

    extra = setting("KubeAPIServerConfig", "apiServer", "extraArgs")
    flags = {name: lookup(extra, name) for name in _PASSED_ON}
    flags["service-cluster-ip-range"] = setting("KubeNetworkConfig", "network", "serviceSubnets")
    plugins = [
        {"name": "PodSecurity", "configuration": lookup(each, "configuration")}
        for each in (
            *machine_config.of_kind(documents, "KubeAdmissionControlConfig"),
            *items_at(cluster, "apiServer", "admissionControl"),
        )
        if lookup(each, "name") == "PodSecurity"
    ]
    control_plane.refuse_stand_ins([flags, plugins], "the API server's settings")
    admission = {
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": plugins,
    }
    arguments = [
        "--admission-control-config-file={folder}/admission.json",
        "--egress-selector-config-file={folder}/egress.json",
        f"--disable-admission-plugins={_PLUGINS_OFF}",
        # Neither changes an answer, and both take time to start for every CRD.
        "--enable-priority-and-fairness=false",
        "--watch-cache=false",
        *(f"--{name}={_joined(value)}" for name, value in flags.items() if value),
    ]
    return arguments, {"admission.json": json.dumps(admission), "egress.json": json.dumps(_NO_EGRESS)}


def refusal_to_start(error: ProgramError, control_plane: ControlPlane) -> Finding:
    """Wrong Pod Security settings would stop the real server too. Any other cause is raised again."""
    if "PodSecurity" not in error.message:
        if any(words in error.message for words in ("feature gate", "feature-gates", "runtime-config")):
            error.file, error.line = control_plane.place_of("extraArgs")
            error.fix = "check the API server's extraArgs, and that kube-apiserver is of the pinned version"
        raise error
    file, line = control_plane.place_of("PodSecurity")
    reason = error.message.rpartition('PodSecurity\\": ')[2].removesuffix('"').replace('\\"', '"')
    return Finding(
        rule="server-settings",
        severity="error",
        message=f"the API server does not start with these Pod Security settings: {reason}",
        file=file,
        line=line,
        fix="a patch adds to Talos's lists, which already exempt kube-system: name only the others"
        if "Duplicate" in reason
        else "correct the PodSecurity configuration",
    )


def _joined(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
