"""`talos-network`: Talos's own networking against the CNI that the repository brings."""

import re
from collections.abc import Iterator
from dataclasses import replace

from talosmith.model.findings import Finding, Severity
from talosmith.model.objects import Target
from talosmith.model.paths import items_at, lookup
from talosmith.model.workloads import cni_name, containers
from talosmith.rules.context import UNREAD, Context
from talosmith.snapshot.snapshot import Applied
from talosmith.talos.config import FLANNEL_KIND, MachineConfig, Setting

_CILIUM_CONFIG = Target("ConfigMap/cilium-config")
CNI_PATH = "/cluster/network/cni"


def talos_network(context: Context, config: MachineConfig) -> Iterator[Finding]:
    """`config` is a control plane's machine config."""
    cni = config.cni
    flannel, proxy_off = cni == "flannel", not config.runs(Setting.PROXY)
    found = {name: each for each in reversed(context.applied) if (name := cni_name(each.object))}
    first = {name: each for name, each in found.items() if not each.app}
    severity: Severity = "error" if context.first_layer_whole and cni != "custom" else "warning"
    doubt = "" if context.first_layer_whole else UNREAD
    no_cni = not flannel and not first and cni != "custom" and context.components_whole
    cilium = next((e for e in context.applied if _CILIUM_CONFIG.matches(e.object.id)), None)
    settings = lookup(cilium.object.body, "data") if cilium else None
    chained = lookup(settings, "cni-chaining-mode", default="none") != "none"
    names = [
        *(["Talos's Flannel"] if flannel else []),
        *(name for name in found if not (chained and name == "cilium")),
    ]
    if len(names) > 1:
        # The others can also run beside a CNI, for network policy alone.
        sure = all(re.search("(?i)flannel|cilium", name) for name in names)
        fix = "turn Flannel off in talos.yaml (`cluster.network.cni.name: none`)" if flannel else "keep one"
        if config.of_kind(FLANNEL_KIND):
            fix = f"remove {FLANNEL_KIND} with `$patch: delete` in talos-controlplane.yaml"
        message = f"the cluster would run two CNIs: {' and '.join(names)}"
        yield context.finding("talos-network", "error" if sure else "warning", found[names[-1]], message, fix)
    replaced = str(lookup(settings, "kube-proxy-replacement")).lower() in ("true", "strict")
    own_proxy = any("kube-proxy" in each.id.name for each in context.of_kind("apps", "DaemonSet"))
    no_proxy = proxy_off and not replaced and not own_proxy
    if no_cni:
        # Whatever installs the CNI may replace kube-proxy too, so the two are one finding.
        message = (
            f"{'kube-proxy is off, ' if no_proxy and not cilium else ''}Flannel is off and bootstrap/ has no "
            f"CNI{doubt}, so no Pod will start, not even Argo CD's, until something else installs one"
        )
        fix = (
            "add one with `talosmith add cilium`, or turn Flannel on; if you install it by other means, add "
            f"`{{rule: talos-network, path: {CNI_PATH}}}` to `check.ignore` in cluster.yaml"
        )
        yield replace(_in_patch(context, severity, "cni", message, fix), path=CNI_PATH)
    if no_proxy and (cilium or (context.components_whole and not no_cni)):
        message = f"kube-proxy is off and nothing replaces it{doubt}, so no Service will work"
        fix = "set `kubeProxyReplacement: true` in Cilium's values, or turn kube-proxy on"
        yield _in_patch(
            context, "warning" if set(found) - {"cilium", "flannel"} else severity, "proxy", message, fix
        )
    if agent := found.get("cilium"):
        yield from _api_address(context, agent, config, proxy_off and not own_proxy)
    # With these settings Cilium routes past the host's network stack: siderolabs/talos#10002.
    bypasses = replaced and _is_on(settings, "enable-bpf-masquerade")
    if (
        cilium
        and bypasses
        and not _is_on(settings, "enable-host-legacy-routing")
        and config.forwards_dns_to_host
    ):
        message = (
            "with `bpf.masquerade`, CoreDNS cannot reach the node's DNS, so no outside name will resolve"
        )
        fix = "set `bpf.hostLegacyRouting: true`, or turn `hostDNS.forwardKubeDNSToHost` off in talos.yaml"
        yield context.finding("talos-network", "warning", cilium, message, fix, word="masquerade")
    classes = list(context.of_kind("gateway.networking.k8s.io", "GatewayClass"))
    if cilium and _is_on(settings, "enable-gateway-api") and not classes:
        message = "Gateway API is on, but no GatewayClass is rendered, so no Gateway will work"
        fix = "add gateway.networking.k8s.io/v1/GatewayClass to the chart's `apiVersions` in cluster.yaml"
        yield context.finding(
            "talos-network", "warning" if context.gaps else severity, cilium, message, fix, word="gatewayAPI"
        )


def _is_on(settings: object, key: str) -> bool:
    return str(lookup(settings, key)).lower() == "true"


def _api_address(
    context: Context, agent: Applied, config: MachineConfig, proxy_off: bool
) -> Iterator[Finding]:
    env = {
        str(lookup(e, "name")): lookup(e, "value")
        for c in containers(agent.object.body)
        for e in items_at(c, "env")
    }
    host, port = env.get("KUBERNETES_SERVICE_HOST"), str(env.get("KUBERNETES_SERVICE_PORT"))
    prism = config.runs(Setting.KUBE_PRISM)
    wanted = str(lookup(config.get(Setting.KUBE_PRISM), "port", default=7445) if prism else 7445)
    if host in ("localhost", "127.0.0.1") and not (prism and port == wanted):
        theirs = f"KubePrism listens on {wanted}" if prism else "KubePrism is off"
        message = f"Cilium looks for the API server on {host}:{port}, but {theirs}"
        fix = f"set `k8sServicePort: {wanted}`" if prism else "turn KubePrism on in talos.yaml"
        # Every control plane has an API server of its own there.
        direct = port == "6443" and all(node.is_control_plane for node in context.repository.cluster.nodes)
        yield context.finding(
            "talos-network", "warning" if direct else "error", agent, message, fix, word="k8sServicePort"
        )
    elif proxy_off and "KUBERNETES_SERVICE_HOST" not in env:
        message = "without kube-proxy, Cilium cannot reach the API server through its Service"
        fix = f"set `k8sServiceHost: localhost` and `k8sServicePort: {wanted}`"
        yield context.finding("talos-network", "warning", agent, message, fix)


def _in_patch(context: Context, severity: Severity, key: str, message: str, fix: str) -> Finding:
    files = [file for files in context.repository.layout.patches.values() for file in files]
    pattern = re.compile(rf"^[^#\n]*(\b{key}:|kind: Kube\w*{key})", re.MULTILINE | re.IGNORECASE)
    places = ((f.path, f.text.count("\n", 0, m.start()) + 1) for f in files if (m := pattern.search(f.text)))
    file, line = next(places, (files[0].path, 1))
    return Finding(rule="talos-network", severity=severity, message=message, file=file, line=line, fix=fix)
