"""Which kinds are namespaced. No cluster is asked, so a render works without one."""

from collections.abc import Iterable, Mapping

from talosmith.model.kinds import BUILT_IN, COMMON
from talosmith.model.objects import CRD, KubeObject, ObjectId
from talosmith.model.paths import lookup, with_value, without

GroupKind = tuple[str, str]


class Scopes:
    def __init__(self, objects: Iterable[KubeObject] = (), declared: Mapping[str, str] | None = None) -> None:
        """Learn from the CRDs among `objects` and from cluster.yaml's `scopes`."""
        self._namespaced = dict(COMMON)
        for name, scope in (declared or {}).items():
            kind, _, group = name.partition(".")
            self._namespaced[group, kind] = scope == "Namespaced"
        for each in objects:
            if defined := defined_kind(each):
                self._namespaced[defined] = lookup(each.body, "spec", "scope") == "Namespaced"
        self._namespaced |= BUILT_IN

    def namespaced(self, id: ObjectId) -> bool | None:
        """None for a kind that nothing defines."""
        return self._namespaced.get(id.group_kind)

    def place(self, each: KubeObject, namespace: str) -> KubeObject:
        """With `namespace` if it needs one and has none, and with none if it is cluster-scoped."""
        namespaced = self.namespaced(each.id)
        if namespaced and not each.id.namespace:
            return each.changed(with_value(each.body, ("metadata", "namespace"), namespace))
        if namespaced is False and "namespace" in each.body["metadata"]:
            return each.changed(without(each.body, ("metadata", "namespace")))
        return each


def defined_kind(crd: KubeObject) -> GroupKind | None:
    """The kind that an object defines, if it is a CRD."""
    if (crd.id.group, crd.id.kind) != ("apiextensions.k8s.io", CRD):
        return None
    return str(lookup(crd.body, "spec", "group")), str(lookup(crd.body, "spec", "names", "kind"))


def is_built_in(id: ObjectId) -> bool:
    return id.group_kind in BUILT_IN
