"""Trying a workload's Pod. The server takes any workload, and refuses only the Pods made from it."""

import re
from dataclasses import replace

from talosmith.commands.rehearse.answers import Answer, Reason
from talosmith.commands.rehearse.server import Server
from talosmith.model.objects import KubeObject
from talosmith.model.paths import items_at, lookup, to_dotted
from talosmith.model.workloads import pod_path

_NAME = "talosmith-rehearsal"


def makes_pods(each: KubeObject) -> bool:
    return bool(pod_path(each.body))


def pod_of(workload: KubeObject) -> KubeObject:
    template = lookup(workload.body, *pod_path(workload.body) or ())
    metadata = {key: lookup(template, "metadata", key) for key in ("labels", "annotations")}
    metadata |= {"name": _NAME, "namespace": workload.id.namespace or "default"}
    spec = dict(lookup(template, "spec", default={}))
    # A StatefulSet's controller adds a volume for each claim.
    if claims := [
        lookup(e, "metadata", "name") for e in items_at(workload.body, "spec", "volumeClaimTemplates")
    ]:
        others = [each for each in items_at(spec, "volumes") if lookup(each, "name") not in claims]
        spec["volumes"] = [*others, *({"name": e, "persistentVolumeClaim": {"claimName": e}} for e in claims)]
    return workload.changed({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def try_pod(server: Server, workload: KubeObject) -> Answer:
    """The answer is about the workload, and so are its fields."""
    answer = server.write(pod_of(workload), "create", dry_run=True)
    prefix = to_dotted(pod_path(workload.body) or ())
    reasons = [
        Reason(
            each.field and f"{prefix}.{each.field}", re.sub(rf'^pods "{_NAME}" is forbidden: ', "", each.text)
        )
        for each in answer.reasons
    ]
    return replace(answer, object=workload, reasons=tuple(reasons), warnings=())
