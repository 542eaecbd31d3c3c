"""Kubernetes's label selectors."""

from collections.abc import Mapping
from typing import Any

from talosmith.model.paths import items_at, lookup


def selects(selector: Any, labels: Mapping[str, str]) -> bool:
    def holds(rule: Any) -> bool:
        key, operator = str(lookup(rule, "key")), lookup(rule, "operator")
        found = labels.get(key) in items_at(rule, "values") if operator in ("In", "NotIn") else key in labels
        return found == (operator in ("In", "Exists"))

    exact = lookup(selector, "matchLabels")
    if isinstance(exact, dict) and not exact.items() <= labels.items():
        return False
    return all(map(holds, items_at(selector, "matchExpressions")))
