"""A loopback stand-in for the Talos API, which the real talosctl can talk to.

One port serves all its nodes, as a control plane relays to the others: a node's address is only a name
in the request, and is never dialled.
"""

import io
import os
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from cryptography import x509

from support import go_yaml
from support.protobuf import decode, encode
from support.talos_node import MODES, RefusedError
from talosmith.model import certificates
from talosmith.programs.sandbox import free_ports

# gRPC reads these as it loads. It would log each refused handshake, and each program that a test starts.
os.environ.update(GRPC_VERBOSITY="NONE", GRPC_ENABLE_FORK_SUPPORT="0")

import grpc

_DAY = timedelta(days=1)
_DEFINITIONS = {
    "MachineConfigs.config.talos.dev": ("config", "machineconfig"),
    "Manifests.kubernetes.talos.dev": ("controlplane", "manifests"),
    "MachineStatuses.runtime.talos.dev": ("runtime", "machinestatus"),
    "HostnameStatuses.net.talos.dev": ("network", "hostname"),
    "ExtensionStatuses.runtime.talos.dev": ("runtime", "extensions"),
    "Services.v1alpha1.talos.dev": ("runtime", "services"),
    "UnattendedInstallStatuses.runtime.talos.dev": ("runtime", "unattendedinstallstatus"),
}
_SINCE = {"unattendedinstallstatus": 14}
_CREATED, _UPDATED, _DESTROYED = range(3)
_RUNNING = 4


class TalosApi:
    def __init__(self, authority, nodes, kubeconfig="", address=None):
        """`authority` is the bundle's `certs.os`. `nodes` are `TalosNode`s; the first one listens."""
        self.authority, self.nodes, self.kubeconfig = authority, nodes, kubeconfig
        self.address = address or f"127.0.0.1:{free_ports(1)[0]}"
        self.calls = []
        """The node's name and the method's, for each call."""
        self.clients = []
        """The certificate of each call."""
        self.on_call = lambda node, method: None
        self._pool = ThreadPoolExecutor(16)

    def __enter__(self):
        self._start()
        return self

    def __exit__(self, *error):
        self._server.stop(0).wait()
        self._pool.shutdown()
        for node in self.nodes:
            node.cancel_undo()

    def _start(self):
        self._secured = self.nodes[0].running is not None
        issuer = self.authority if self._secured else certificates.authority("maintenance", _DAY)
        self.identity = certificates.issue(issuer, "apid", _DAY, addresses=[self.address.partition(":")[0]])
        credentials = grpc.ssl_server_credentials(
            [(self.identity.key.encode(), self.identity.certificate.encode())],
            self.authority.certificate.encode() if self._secured else None,
            require_client_auth=self._secured,
        )
        single, stream = grpc.unary_unary_rpc_method_handler, grpc.unary_stream_rpc_method_handler
        services = {
            "machine.MachineService": {
                "Version": (single, self._version),
                "ApplyConfiguration": (single, self._apply),
                "Kubeconfig": (stream, self._kubeconfig),
                "Reboot": (single, self._reboot),
                "ServiceList": (single, self._services),
                "Read": (stream, self._read),
                "Events": (stream, self._events),
                "Upgrade": (single, self._upgrade),
                "Reset": (single, self._reset),
                "List": (stream, self._files),
                "Bootstrap": (single, self._bootstrap),
                "EtcdRecover": (grpc.stream_unary_rpc_method_handler, self._recover),
                "EtcdMemberList": (single, self._members),
                "EtcdStatus": (single, self._status),
                "EtcdAlarmList": (single, self._alarms),
                "EtcdSnapshot": (stream, self._snapshot),
            },
            "cosi.resource.State": {
                "Get": (single, self._get),
                "List": (stream, self._list),
                "Watch": (stream, self._watch),
            },
        }
        handlers = [
            grpc.method_handlers_generic_handler(
                service, {name: kind(self._routed(name, work)) for name, (kind, work) in methods.items()}
            )
            for service, methods in services.items()
        ]
        self._server = grpc.server(
            self._pool, handlers, options=[("grpc.max_receive_message_length", 32 << 20)]
        )
        self._server.add_secure_port(self.address, credentials)
        self._server.start()

    def restart(self):
        self._server.stop(5).wait()
        self._start()

    def _routed(self, method, work):
        def handle(request, context):
            if not isinstance(request, bytes):  # an upload
                request = encode((2, b"".join(decode(part).get(2, b"") for part in request)))
            metadata = dict(context.invocation_metadata())
            target = metadata.get("node") or metadata.get("nodes") or self.nodes[0].address
            node = next((each for each in self.nodes if each.address == target), None)
            if node is None or not node.answers or (self._secured and node.etcd and not node.running):
                cause = f"dial tcp {target}:50000: connect: no route to host"
                context.abort(grpc.StatusCode.UNAVAILABLE, f'connection error: desc = "transport: {cause}"')
            if self._secured:
                self.clients.append(
                    x509.load_pem_x509_certificate(context.auth_context()["x509_pem_cert"][0])
                )
                sensitive = method in ("ApplyConfiguration", "Kubeconfig") or b"MachineConfigs" in request
                if sensitive and "O=os:admin" not in self.clients[-1].subject.rfc4514_string():
                    context.abort(grpc.StatusCode.PERMISSION_DENIED, "not authorized")
            self.calls.append((node.name, method))
            self.on_call(node, method)
            if method in ("Get", "List", "ServiceList") and b"ResourceDefinitions" not in request:
                node.before_read()
            return work(node, decode(request), context)

        return handle

    def _version(self, node, request, context):
        return encode((1, encode((2, encode((1, node.talos))))))

    def _apply(self, node, request, context):
        assert not request.get(5), "a dry run cancels the undoing of a try"
        mode = request.get(4, 0)
        try:
            node.apply(request[1].decode(), MODES[mode], decode(request.get(6, b"")).get(1, 60))
        except RefusedError as error:
            context.abort(grpc.StatusCode[error.code], str(error))
        if not self._secured:
            self._pool.submit(self.restart)
        return encode((1, encode((3, mode), (4, "Applied configuration"))))

    def _reboot(self, node, request, context):
        node.reboot()
        return encode((1, encode((2, "reboot"))))

    def _upgrade(self, node, request, context):
        try:
            node.upgrade(request[1].decode(), force=bool(request.get(4)))
        except RefusedError as error:
            context.abort(grpc.StatusCode[error.code], str(error))
        return encode((1, encode((2, "Upgrade request received"), (3, "actor"))))

    def _reset(self, node, request, context):
        node.was_reset = "gracefully" if request.get(1) else True
        return encode((1, encode((2, "actor"))))

    def _files(self, node, request, context):
        assert request[1] == b"/var/lib/etcd"
        if node.name in node.etcd.unreadable:
            context.abort(grpc.StatusCode.UNKNOWN, "input/output error")
        for name in (".", "member") if not node.awaits_etcd else (".",):
            yield encode((2, f"/var/lib/etcd/{name}"), (6, True), (9, name))

    def _bootstrap(self, node, request, context):
        if node.etcd.early:
            node.etcd.early -= 1
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "time is not in sync yet")
        if not node.awaits_etcd:
            context.abort(grpc.StatusCode.ALREADY_EXISTS, "etcd data directory is not empty")
        node.etcd.bootstrap(node, recover=bool(request.get(1)))
        return encode((1, b""))

    def _recover(self, node, request, context):
        node.etcd.uploaded = request[2]
        return encode((1, b""))

    def _members(self, node, request, context):
        etcd = _etcd_of(node, context)
        members = (
            encode(
                (2, etcd.id_of(name)),
                (3, name),
                (4, "https://a:2380"),
                (5, "https://a:2379"),
                (6, name in etcd.learners),
            )
            for name in etcd.members
        )
        return encode((1, encode((1, encode((1, node.address))), *((3, member) for member in members))))

    def _status(self, node, request, context):
        etcd = _etcd_of(node, context)
        status = encode(
            *(
                (1, "3.6.0"),
                (2, 1 << 20),
                (3, 1 << 19),
                (4, etcd.id_of(etcd.members[0])),
                (5, 7),
                (6, 2),
                (7, 7),
            ),
            *((8, etcd.errors.get(node.name)), (9, node.name in etcd.learners), (10, etcd.id_of(node.name))),
        )
        return encode((1, encode((1, encode((1, node.address))), (2, status))))

    def _alarms(self, node, request, context):
        etcd = _etcd_of(node, context)
        alarms = ((2, encode((1, etcd.id_of(name)), (2, kind))) for name, kind in etcd.alarms.items())
        return encode((1, encode((1, encode((1, node.address))), *alarms)))

    def _snapshot(self, node, request, context):
        data = _etcd_of(node, context).snapshot()
        for start in range(0, len(data), 1 << 20):
            yield encode((2, data[start : start + (1 << 20)]))

    def _services(self, node, request, context):
        event = encode((1, encode((1, "changed"), (3, encode((1, int(time.time())))))))
        services = (
            (2, encode((1, id), (2, state), (3, event), (4, encode((2, state == "Running")))))
            for id, state in sorted(node.services.items())
        )
        return encode((1, encode(*services)))

    def _read(self, node, request, context):
        assert request[1] == b"/proc/sys/kernel/random/boot_id"
        yield encode((2, f"00000000-0000-4000-8000-{node.boots:012}\n"))

    def _events(self, node, request, context):
        """What `talosctl reboot` waits for: the stream breaks, and the next one says that all is ready."""
        boots, wants_past = node.boots, bool(request.get(1))
        yield b""
        while context.is_active():
            if node.boots != boots:
                context.abort(grpc.StatusCode.UNAVAILABLE, "error reading from server: EOF")
            if node.was_reset:
                task = encode((1, "talos/runtime/machine.TaskEvent"), (2, encode((1, "stopAllServices"))))
                yield encode((2, task), (4, "actor"))
            elif node.stage == "running" and wants_past:
                status = encode((1, _RUNNING), (2, encode((1, True))))
                yield encode((2, encode((1, "talos/runtime/machine.MachineStatusEvent"), (2, status))))
                wants_past = False
            elif node.stage != "running":
                node.before_read()
                node.resources("MachineStatuses")
            time.sleep(0.02)

    def _kubeconfig(self, node, request, context):
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w:gz") as tar:
            member = tarfile.TarInfo("kubeconfig")
            member.size = len(self.kubeconfig.encode())
            tar.addfile(member, io.BytesIO(self.kubeconfig.encode()))
        yield encode((2, data.getvalue()))

    def _get(self, node, request, context):
        found = _resources(node, request).get(request[3].decode())
        return encode((1, found)) if found else context.abort(grpc.StatusCode.NOT_FOUND, "doesn't exist")

    def _list(self, node, request, context):
        for each in _resources(node, request).values():
            yield encode((1, each))

    def _watch(self, node, request, context):
        def event(resource, kind):
            return encode((1, encode((1, resource), (2, kind))))

        id = request[3].decode()
        seen = _resources(node, request)[id]
        yield b""
        yield event(seen, _CREATED)
        while context.is_active():
            if (now := _resources(node, request)[id]) != seen:
                kinds = (_DESTROYED, _CREATED) if id == "kubelet" else (_UPDATED,)  # a service restarts
                yield from (event(now, kind) for kind in kinds)
                seen = now
            time.sleep(0.02)


def _etcd_of(node, context):
    while node.services.get("etcd") != "Running" and context.is_active():
        time.sleep(0.05)  # etcd's client waits for its server, and Talos sets it no deadline
    if node.awaits_etcd or node.name in node.etcd.silent:
        context.abort(grpc.StatusCode.UNKNOWN, "error building etcd client: context deadline exceeded")
    return node.etcd


def _resources(node, request):
    namespace, type = request[1].decode(), request[2].decode()
    if type.startswith("ResourceDefinitions"):
        found = {
            name.lower(): (1, encode((1, name), (2, name.partition(".")[0]), (3, home), (5, alias)), {})
            for name, (home, alias) in _DEFINITIONS.items()
            if (node.offers is None or alias in node.offers) and node.minor >= _SINCE.get(alias, 0)
        }
    else:
        found = node.resources(type.partition(".")[0])
    note = encode((1, "talos.dev/yaml-spec"), (2, "1")) if namespace == "config" else None
    return {
        id: encode(
            (1, encode((1, namespace), (2, type), (3, id), (4, str(version)), (6, "running"), (11, note))),
            (2, encode((1, proto), (2, go_yaml.marshal(value, node.minor)))),
        )
        for id, (version, proto, value) in found.items()
    }
