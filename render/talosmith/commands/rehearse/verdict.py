"""From the server's answers to findings."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from talosmith.commands.rehearse.answers import NOT_SERVED, Answer, Reason, path_of
from talosmith.commands.rehearse.revision import Revision
from talosmith.commands.rehearse.server import is_aggregated
from talosmith.commands.rehearse.stand_ins import Retry, StandInJudge
from talosmith.model.errors import did_you_mean
from talosmith.model.findings import Finding, Severity
from talosmith.model.kinds import BUILT_IN
from talosmith.model.objects import KubeObject, ObjectId
from talosmith.model.paths import items_at, lookup, to_pointer
from talosmith.model.scopes import defined_kind
from talosmith.rules.layers import operated_groups

_IMMUTABLE = re.compile(r"immutable|updates to .* are forbidden|cannot change roleRef|may not change", re.I)
_ENFORCE = "pod-security.kubernetes.io/enforce"
_MOST_CAUSES = 5
_FIXES = {
    "immutable": "undo the change, rename the object, or delete it just before the roll-out",
    "unknown-field": "correct the field's name or place; "
    "`drop` in cluster.yaml removes a field that a chart renders",
}


def about(each: KubeObject, rule: str, severity: Severity, message: str, **more: Any) -> Finding:
    return Finding(
        rule=rule, severity=severity, message=message, file=each.file, line=each.line, object=each.id, **more
    )


def is_immutable(answer: Answer) -> bool:
    return answer.verb != "create" and any(_IMMUTABLE.search(each.text) for each in answer.reasons)


class Verdicts:
    def __init__(self, revision: Revision, before: Mapping[ObjectId, KubeObject]) -> None:
        self._revision = revision
        self._judge = StandInJudge(revision, before)
        self._talos_crds = {kind: each for each in revision.objects if (kind := defined_kind(each))}
        self._argo_crds = {kind: each for each in revision.deployed if (kind := defined_kind(each))}
        everything = (*revision.objects, *revision.deployed)
        self._operated = operated_groups(everything)
        self._aggregated = {lookup(each.body, "spec", "group") for each in everything if is_aggregated(each)}

    def of(self, answer: Answer, retry: Retry, effect: str, *, by_argo: bool = False) -> Iterator[Finding]:
        """`effect` says what follows if the answer is a rejection."""
        terraform = self._revision.snapshot.terraform
        if answer.status == NOT_SERVED:
            findings = [self._unknown_kind(answer.object, effect, by_argo)]
        elif answer.ok:
            findings = list(self._warnings(answer))
        elif answer.status == 404 and by_argo and not self._revision.apps.complete:
            message = "not tried: its namespace may come from an app that was not read"
            findings = [about(answer.object, "not-covered", "note", message)]
        elif answer.status == 404 and by_argo and terraform.may_make_namespace(answer.object.id.namespace):
            message = "not tried: its namespace may come from Terraform"
            findings = [about(answer.object, "not-covered", "note", message)]
        else:
            findings = [self._rejection(answer, retry, "the server rejects it", effect)]
        return map(self._finished, findings)

    def of_pod(self, answer: Answer, retry: Retry) -> Finding:
        finding = self._rejection(answer, retry, "the server rejects its Pods", "")
        if finding.rule == "rejected":
            finding = replace(finding, rule="pod-rejected")
        if re.search(r"no PriorityClass|RuntimeClass .* not found", finding.message):
            severity: Severity = "error" if self._revision.apps.complete else "warning"
            finding = replace(finding, severity=severity, fix="add that class, or correct its name")
        return self._finished(finding)

    def _rejection(self, answer: Answer, retry: Retry, opening: str, effect: str) -> Finding:
        each = answer.object
        reasons = self._judge.real_reasons(answer, retry)
        rule, fix = self._kind_of(replace(answer, reasons=reasons))
        lines = [": ".join(filter(None, (reason.field, reason.text))) for reason in reasons[:_MOST_CAUSES]]
        lines += [f"and {len(reasons) - _MOST_CAUSES} more"] * (len(reasons) > _MOST_CAUSES)
        message = "\n".join(filter(None, (f"{opening}: {lines[0]}", *lines[1:], effect)))
        return about(each, rule, "error", message, path=_pointer(reasons[0], each), fix=fix)

    def _kind_of(self, answer: Answer) -> tuple[str, str | None]:
        """The rule, and the way out."""
        text, namespace = answer.reasons[0].text, answer.object.id.namespace
        if "violates PodSecurity" in text:
            releases = self._revision.repository.releases.values()
            chart = next((each.name for each in releases if each.options.namespace == namespace), None)
            where = f"under charts.{chart}.namespaceLabels in cluster.yaml" if chart else "on its Namespace"
            return "pod-security", f"remove the listed settings, or set {_ENFORCE} {where}"
        if answer.status == 404 and text.startswith("namespaces "):
            return (
                "rejected",
                f"add the Namespace {namespace}; an object in bootstrap/ needs it in bootstrap/",
            )
        if answer.status == 413:
            return "rejected", "split the object, or keep its data outside the cluster"
        if answer.reasons[0].field == "metadata.annotations" and "Too long" in text:
            return (
                "rejected",
                "shorten them, or for an Argo CD app add the sync option ServerSideApply=true",
            )
        rule = (
            "immutable"
            if is_immutable(answer)
            else "unknown-field"
            if text == "unknown field"
            else "rejected"
        )
        return rule, _FIXES.get(rule)

    def _warnings(self, answer: Answer) -> Iterator[Finding]:
        each = answer.object
        # Nobody but its authors can fix a downloaded file.
        severity: Severity = "warning" if each.id in self._revision.downloaded else "error"
        for field in answer.dropped_fields:
            message = f"the server does not know {field}, and drops it; server-side apply would fail on it"
            path = _pointer(Reason(field, ""), each)
            yield about(each, "unknown-field", severity, message, path=path, fix=_FIXES["unknown-field"])
        for warning in answer.warnings:
            if "deprecated" in warning.lower():
                yield about(each, "deprecated", "note", f"the server warns: {warning}")

    def _unknown_kind(self, each: KubeObject, effect: str, by_argo: bool) -> Finding:
        group, kind = key = each.id.group_kind
        unknown = f"the server does not serve {kind} in {each.body['apiVersion']}"
        crds = self._argo_crds | self._talos_crds
        if key in crds:
            served = [
                lookup(e, "name") for e in items_at(crds[key].body, "spec", "versions") if lookup(e, "served")
            ]
            if each.body["apiVersion"].rpartition("/")[2] not in served:
                fix = f"use a version that its CRD serves: {', '.join(map(str, served))}"
            elif key in self._talos_crds or by_argo:
                fix = f"correct {crds[key].id}"
            else:
                message = (
                    f"its CRD comes from {crds[key].file}, so Talos can create it only after Argo CD has "
                )
                message += "synced that; until then `upgrade-k8s` fails"
                return about(each, "unknown-kind", "warning", message, fix="move it to deploy/")
            return about(each, "unknown-kind", "error", f"{unknown}\n{effect}", fix=fix)
        siblings = [name for other, name in (*BUILT_IN, *crds) if other == group]
        if key in BUILT_IN or ("." not in group and kind in {name for _, name in BUILT_IN}):
            return about(each, "unknown-kind", "error", f"{unknown}\n{effect}", fix="correct its apiVersion")
        if reason := self._comes_later(group, kind, has_siblings=bool(siblings)):
            return about(each, "not-covered", "note", f"not tried: {reason}")
        fix = did_you_mean(kind, siblings) or (
            f"add its CRD; if an operator registers it, list {kind}.{group} under `scopes` in cluster.yaml"
        )
        return about(each, "unknown-kind", "error", f"{unknown}\n{effect}", fix=fix)

    def _comes_later(self, group: str, kind: str, *, has_siblings: bool) -> str | None:
        if group in self._aggregated:
            return "a Pod serves its kind through an aggregated API"
        # Talos registers a kind of its own. An operator's role names those that it adds to its chart's.
        rules = self._operated.get(group)
        is_operated = group == "talos.dev" or (rules and (not has_siblings or kind.lower()[:-1] in rules))
        if is_operated or f"{kind}.{group}" in self._revision.repository.cluster.scopes:
            return "its CRD is in no manifest, so something in the cluster has to register it"
        if not self._revision.apps.complete and not has_siblings:
            return "its CRD may come from an app that was not read"
        return None

    def _finished(self, finding: Finding) -> Finding:
        message = self._revision.snapshot.secrets.scrub(finding.message)
        source = finding.object and self._revision.downloaded.get(finding.object)
        return replace(
            finding, message=f"from the external manifest {source}: {message}" if source else message
        )


def _pointer(reason: Reason, each: KubeObject) -> str | None:
    return to_pointer(path_of(reason.field, each.body)) or None
