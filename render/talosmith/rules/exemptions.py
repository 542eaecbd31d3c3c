"""The rules' names, and `check.ignore` in cluster.yaml."""

from collections.abc import Iterator

from talosmith.model.cluster import Exemption
from talosmith.model.errors import choose_among
from talosmith.model.findings import Finding
from talosmith.model.objects import wildcard
from talosmith.repo.cluster_file import ClusterFile

RULES = (
    "plaintext-secret sops-config yaml-trap stale-ca renovate-blind unstable-render unused-value secret-ref "
    "missing-namespace unknown-kind schema two-owners inline-job talos-network size unread"
    " placeholder node-conflict talos-capability"
).split()
RENDER_WARNINGS = (
    "built-in-namespace defined-twice installer-overridden missing-bundle talosctl unknown-scope "
    "unknown-talos unused-drop unused-patch unused-layer stray-file"
).split()


def is_exempt(finding: Finding, cluster_file: ClusterFile) -> bool:
    can_be = finding.rule in (*RULES, *RENDER_WARNINGS)
    return can_be and any(_covers(each, finding) for each in cluster_file.cluster.check_ignore)


def faulty_exemptions(cluster_file: ClusterFile) -> Iterator[Finding]:
    for each in cluster_file.cluster.check_ignore:
        if each.rule not in (*RULES, *RENDER_WARNINGS):
            yield Finding(
                rule="invalid-input",
                severity="error",
                message=f"{each.rule!r} is not a rule that can be switched off",
                file=cluster_file.part_with(("check", "ignore")).path,
                line=each.line,
                fix=choose_among(each.rule, RULES, "rules"),
            )


def _covers(exemption: Exemption, finding: Finding) -> bool:
    target, file, path = exemption.target, exemption.file, exemption.path
    return (
        exemption.rule == finding.rule
        and (target is None or (finding.object is not None and target.matches(finding.object)))
        and (file is None or _at_or_below(file, finding.file))
        and (path is None or _at_or_below(path, finding.path))
    )


def _at_or_below(pattern: str, path: str | None) -> bool:
    return path is not None and wildcard(f"{pattern.rstrip('/')}/*", f"{path}/")
