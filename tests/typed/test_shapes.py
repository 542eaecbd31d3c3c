"""The readers of machine config, on what `gen config` writes in each shape."""

from types import SimpleNamespace

import pytest

from support.talos_data import generated, needs_talos_data, schema_errors
from talosmith.commands.rehearse.settings import server_settings
from talosmith.model import yaml
from talosmith.model.cluster import Node
from talosmith.model.paths import leaves, to_dotted
from talosmith.model.versions import Version
from talosmith.programs.sources import Sources
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot
from talosmith.talos import effects, stamps, typed
from talosmith.talos.api_server import unique_entries
from talosmith.talos.config import MachineConfig, Setting
from talosmith.talos.derive import derive
from talosmith.talos.moved import differences
from talosmith.talos.nodes import NodeChange, NodeState
from talosmith.talos.patches import documents_setting

SHAPES = pytest.mark.parametrize("shape", ["1.13", "1.14"])
ROLES = pytest.mark.parametrize("role", ["controlplane", "worker"])
NEW_DEFAULTS = {"FilesystemTrimConfig", "SecurityProfileConfig", "VolumeConfig/EPHEMERAL.mount"}


def estimated(repo, role, shape, kubernetes="v1.34.3"):
    repo.talos(talos=f"v{shape}.0", kubernetes=kubernetes)
    repo.configure(
        name="base",
        endpoint="https://base:6443",
        nodes=[{"name": "cp"}, {"name": "n", "role": role, "hostname": False}],
    )
    snapshot = Snapshot(Repository.open(repo.root), Sources(offline=True))
    return snapshot, snapshot.state(snapshot.repository.cluster.nodes[1])


def settings(config):
    """All but the keys, and what is no setting."""
    hidden, others = config.secret_fields, (("version",), ("debug",), ("persist",))
    return {
        to_dotted(path): value
        for path, value in leaves(config.tree)
        if value not in ({}, []) and not hidden.covers(path) and path not in others
    }


@needs_talos_data
@SHAPES
def test_each_setting_reads_the_same_in_both_shapes(shape):
    config = generated(shape, "overrides")

    assert [config.get(s) for s in (Setting.ROLE, Setting.CLUSTER_NAME, Setting.ENDPOINT)] == [
        "controlplane",
        "base",
        "https://base:6443",
    ]
    assert config.get(Setting.DNS_DOMAIN) == "example.com"
    assert config.get(Setting.SERVICE_SUBNETS) == ["10.96.0.0/12"]
    assert config.get(Setting.KUBE_PRISM)["port"] == 7445
    assert "/dev/vda" in str(config.get(Setting.INSTALL_DISK))
    assert config.get(Setting.CLUSTER_ID) == config.get(Setting.KUBERNETES_CA) == "REDACTED"
    assert [str(image.version) for image in config.kubernetes_images.values()] == ["1.28.0"] * 5
    assert all(config.runs(s) for s in (Setting.PROXY, Setting.CORE_DNS, Setting.KUBE_PRISM))
    assert config.forwards_dns_to_host and not config.runs(Setting.TALOS_API_ACCESS)
    assert config.cni != "flannel" and generated(shape).cni == "flannel"
    assert list(config.downloads(Version(1, 14, 0)).values()) == ["https://example.com/cni.yaml"]
    assert ("Pod Security's exempt namespaces", "kube-system") in unique_entries(config)


@needs_talos_data
@SHAPES
@ROLES
def test_every_key_is_hidden(shape, role):
    config = generated(shape, role=role)
    keys = [path for path, value in leaves(config.tree) if value == "REDACTED"]

    assert len(keys) >= 6 and [path for path in keys if not config.secret_fields.covers(path)] == []


@ROLES
def test_the_estimate_is_what_talosctl_writes(repo, role):
    snapshot, state = estimated(repo, role, "1.12")

    assert settings(state.config) == settings(snapshot.assembler.without_manifests(state.node))


@needs_talos_data
@ROLES
def test_the_typed_estimate_is_what_talos_own_tests_expect(repo, role):
    config, theirs = estimated(repo, role, "1.14", "v1.28.0")[1].config, generated("1.14", role=role)
    # Those were made with no install disk, which the command line always gives.
    ours = {path: value for path, value in settings(config).items() if "Install" not in path}
    with_keys = ("KubeEtcdEncryptionConfig", "KubeServiceAccountConfig")

    assert ours == {path: value for path, value in settings(theirs).items() if not path.startswith(with_keys)}
    assert config.tree.keys() - theirs.tree.keys() == {"UnattendedInstallConfig"}
    assert theirs.tree.keys() - config.tree.keys() == {"version", "debug", "persist", "cluster"}
    assert typed.conflicts(theirs.tree) == typed.conflicts(config.tree) == {}


@needs_talos_data
@ROLES
def test_between_the_shapes_only_the_new_defaults_are_changes(role):
    old, new = (generated(shape, role=role).tree for shape in ("1.13", "1.14"))
    found, back = differences(old, new), differences(new, old)
    expected = NEW_DEFAULTS | {"machine.install"}  # the typed one was made with no install disk
    expected |= {"KubeAuthenticationConfig"} if role == "controlplane" else set()

    assert {change.label for change in found.changes} == expected
    assert {change.label for change in back.changes} == expected
    assert "cluster.network.podSubnets: moved to KubeNetworkConfig.podSubnets" in map(str, found.moved)
    assert "cluster.ca: moved to KubeAPIServerCAConfig" in map(str, found.moved)


@needs_talos_data
def test_what_has_no_place_is_not_taken_for_moved():
    old, new = (generated(shape, "overrides").tree for shape in ("1.13", "1.14"))
    labels = {change.label.partition("[")[0] for change in differences(old, new).changes}

    assert labels - NEW_DEFAULTS == {
        "machine.kubelet",
        "machine.install",
        "KubeletConfig.clusterDNS",
        "KubeAuthenticationConfig",
        "cluster.network",  # a custom CNI's URL becomes a manifest, which is compared by its objects
    }


@needs_talos_data
def test_a_move_is_rolled_out_and_synced_and_needs_no_reinstall():
    old, new = (generated(shape) for shape in ("1.13", "1.14"))
    old = old.changed(("machine", "install"), {"disk": "/dev/vda", "image": "installer:v1.13.9"})
    install = typed.typed_values({"machine": {"install": {"disk": "/dev/vda", "image": "installer:v1.14.0"}}})
    new = MachineConfig([*new.documents, *documents_setting(install)])
    node = Node("cp1", "controlplane")
    change = NodeChange(*(NodeState(node, config, Version(1, 14, 0)) for config in (old, new)))

    assert change.differs and change.needs_sync and not change.changes_role and not change.held_images()
    assert not [f.label for f in change.fields if effects.is_disk_layout(f.path, added=False)]
    assert [(f.left, f.after) for f in change.fields if f.label.endswith("image")] == [
        (("machine", "install", "image"), "installer:v1.14.0")
    ]
    assert any(map(effects.needs_reboot, change.paths))  # for the workload isolation


@needs_talos_data
def test_a_rehearsal_gets_the_same_server_from_both_shapes(repo):
    snapshot = estimated(repo, "worker", "1.14")[0]
    found = []
    for config in (generated("1.13"), generated("1.14")):
        snapshot.assembler = SimpleNamespace(without_manifests=lambda node, config=config: config)
        found.append(server_settings(snapshot))

    assert found[0] == found[1]
    assert "--service-cluster-ip-range=10.96.0.0/12" in found[1][0]
    assert "kube-system" in found[1][1]["admission.json"]


@needs_talos_data
def test_adoption_adds_to_pod_security_and_replaces_the_logins():
    base = generated("1.14")
    exempt = ("KubeAdmissionControlConfig/PodSecurity", "configuration", "exemptions", "namespaces")
    running = base.changed(exempt, ["kube-system", "storage"])
    running = running.changed(("KubeAuthenticationConfig", "configuration", "jwt"), [{"issuer": {}}])
    running = MachineConfig(running.documents[:-1])

    admission, logins, core_dns = derive(base.documents, running.settings)

    assert admission["configuration"] == {"exemptions": {"namespaces": ["storage"]}}
    assert logins["configuration"].keys() == {"anonymous", "jwt"}
    assert core_dns == {"apiVersion": "v1alpha1", "kind": "KubeCoreDNSConfig", "$patch": "delete"}


@pytest.mark.parametrize("shape", [(1, 13), (1, 14)])
def test_adoption_leaves_the_stamp_behind(shape):
    assert "digest" not in str(MachineConfig(stamps.node_patch("digest", shape)).settings)


def test_the_stamp_takes_the_form_that_the_patches_leave():
    node = {"apiVersion": "v1alpha1", "kind": "KubeNodeConfig"}

    assert "machine" in stamps.node_patch("digest", (1, 14), [node | {"$patch": "delete"}])[0]
    assert stamps.node_patch("digest", (1, 13), [node])[0]["kind"] == "KubeNodeConfig"


CONVERSIONS = [
    (
        "machine: {install: {disk: /dev/sda, diskSelector: {size: '>= 1 TB', model: WD*, type: ssd}}}",
        "UnattendedInstallConfig: {provisioning: {diskSelector: {match: 'disk.size >= 1000000000000u && "
        """glob("WD*", disk.model) && disk.transport != "" && !disk.rotational && !disk.readonly && """
        "!disk.cdrom'}}}",
    ),
    (
        "machine: {kubelet: {nodeIP: {validSubnets: [10.0.0.0/8]}, extraConfig: {maxPods: 200}}}",
        "{KubeNodeConfig: {nodeIP: {validSubnets: [10.0.0.0/8]}}, KubeletConfig: {config: {maxPods: 200}}}",
    ),
    (
        "machine: {network: {nameservers: [192.0.2.1], searchDomains: [lan]}}",
        "ResolverConfig: {nameservers: [{address: 192.0.2.1}], searchDomains: {domains: [lan]}}",
    ),
    ("machine: {features: {kubePrism: {enabled: false}}}", "KubePrismConfig: {$patch: delete}"),
    ("machine: {controlPlane: {scheduler: {disabled: true}}}", "KubeSchedulerConfig: {enabled: false}"),
    ("machine: {nodeLabels: {a: {$patch: delete}}}", "KubeNodeConfig: {labels: {a: {$patch: delete}}}"),
    ("cluster: {discovery: {enabled: false}}", "DiscoveryServiceConfig/default: {$patch: delete}"),
    (
        "cluster: {apiServer: {admissionControl: {$patch: delete}}}",
        "KubeAdmissionControlConfig/PodSecurity: {$patch: delete}",
    ),
    (
        "cluster: {apiServer: {extraArgs: {oidc-issuer-url: 'https://id', oidc-client-id: k, v: '2'}}}",
        """
        KubeAPIServerConfig: {extraArgs: {v: '2'}}
        KubeAuthenticationConfig:
          configuration:
            anonymous: {enabled: true, conditions: [{path: /livez}, {path: /readyz}, {path: /healthz}]}
            jwt:
              - issuer: {url: 'https://id', audiences: [k]}
                claimMappings: {username: {claim: sub, prefix: 'https://id#'}}
        """,
    ),
]


@pytest.mark.parametrize(("old", "new"), CONVERSIONS)
def test_an_old_field_in_its_typed_form(old, new):
    values = typed.typed_values(yaml.load(old, ""))

    assert MachineConfig(documents_setting(values)).tree == yaml.load(new, "")


@needs_talos_data
def test_the_table_names_only_fields_of_the_schema():
    old = yaml.load(
        """
        machine:
          install: {disk: /dev/sda, image: a, wipe: true}
          kubelet:
            {image: a, clusterDNS: [a], extraArgs: {a: b}, extraConfig: {a: b}, registerWithFQDN: true,
             credentialProviderConfig: {a: b}, nodeIP: {validSubnets: [a]}, skipNodeRegistration: true}
          nodeLabels: {a: b}
          nodeAnnotations: {a: b}
          nodeTaints: {a: b}
          network: {hostname: a, nameservers: [192.0.2.1], searchDomains: [a], disableSearchDomain: true}
          features:
            hostDNS: {enabled: true, resolveMemberNames: true}
            kubePrism: {port: 1}
            kubernetesTalosAPIAccess: {enabled: true, allowedRoles: [a], allowedKubernetesNamespaces: [a]}
          sysctls: {a: b}
          sysfs: {a: b}
          udev: {rules: [a]}
          kernel: {modules: [{name: a, parameters: [b]}]}
        cluster:
          clusterName: a
          controlPlane: {endpoint: 'https://a:1', localAPIServerPort: 1}
          discovery: {registries: {service: {endpoint: 'https://a/'}}}
          network:
            {dnsDomain: a, podSubnets: [10.0.0.0/8], serviceSubnets: [11.0.0.0/8],
             cni: {flannel: {extraArgs: [a], kubeNetworkPoliciesEnabled: true}}}
          apiServer:
            {image: a, extraArgs: {a: b}, env: {a: b}, resources: {}, certSANs: [a], auditPolicy: {a: b},
             admissionControl: [{name: a, configuration: {a: b}}],
             authorizationConfig: [{name: a, type: Webhook, webhook: {a: b}}]}
          controllerManager: {image: a, extraArgs: {a: b}, env: {a: b}}
          scheduler: {image: a, extraArgs: {a: b}, env: {a: b}, config: {a: b}}
          proxy: {image: a, mode: ipvs, extraArgs: {a: b}, disabled: false}
          coreDNS: {image: a, disabled: true}
        """,
        "",
    )
    documents = documents_setting(typed.typed_values(old))

    assert [move.name for move in typed.moves(old) if move.values is None] == []
    assert len(documents) == 24
    assert [error for document in documents for error in schema_errors(document)] == []
