"""The part of a control plane's config that decides what its API server accepts."""

import json
import os
from typing import Any

from talosmith.commands.rehearse.revision import refuse_stand_ins
from talosmith.model.errors import ProgramError
from talosmith.model.findings import Finding
from talosmith.model.paths import leaves, lookup
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos.config import Setting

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


def server_settings(snapshot: Snapshot) -> tuple[list[str], dict[str, str]]:
    """The arguments and files for `sandbox.starting`."""
    config = snapshot.assembler.without_manifests(snapshot.repository.cluster.control_planes[0])
    flags = {name: lookup(config.get(Setting.API_SERVER_ARGUMENTS), name) for name in _PASSED_ON}
    flags["service-cluster-ip-range"] = config.get(Setting.SERVICE_SUBNETS)
    plugins = [
        {"name": "PodSecurity", "configuration": lookup(plugin, "configuration")}
        for plugin in config.admission_plugins("PodSecurity")
    ]
    refuse_stand_ins(snapshot, [flags, plugins], "the API server's settings")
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


def refusal_to_start(error: ProgramError, snapshot: Snapshot) -> Finding:
    """Wrong Pod Security settings would stop the real server too. Any other cause is raised again."""
    if "PodSecurity" not in error.message:
        if any(words in error.message for words in ("feature gate", "feature-gates", "runtime-config")):
            error.file, error.line = _place_of(snapshot, "extraArgs")
            error.fix = "check the API server's extraArgs, and that kube-apiserver is of the pinned version"
        raise error
    file, line = _place_of(snapshot, "PodSecurity")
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


def _place_of(snapshot: Snapshot, word: str) -> tuple[str | None, int | None]:
    """The file and line of the last patch that has this key or value."""
    for patch in reversed(snapshot.patches(snapshot.repository.cluster.control_planes[0])):
        for path, value in leaves(patch.document.value):
            if value == word or word in path:
                return patch.file.path, patch.document.line_of(path)
    return None, None


def _joined(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value)
