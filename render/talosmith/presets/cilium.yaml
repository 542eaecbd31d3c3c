summary: the CNI, in place of Flannel and kube-proxy, with Gateway API and Hubble
layer: bootstrap
namespace: kube-system
fixedNamespace: true
needs: [gateway-api]
files: [bootstrap/cilium-values.yaml]
cluster: [/charts/cilium, /check]
talos: [/cluster/network/cni, /cluster/proxy/disabled, /machine/features/kubePrism]
note: it switches off Flannel and kube-proxy; on a running cluster, plan that as a change of CNI
