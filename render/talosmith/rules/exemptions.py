"""The rules' names, and `check.ignore` in cluster.yaml."""

from collections.abc import Iterator

from talosmith.model.cluster import Exemption
from talosmith.model.errors import choose_among
from talosmith.model.findings import Finding
from talosmith.model.objects import ByTarget, wildcard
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


class Exemptions:
    """Each entry is kept under the object or the file that it names, so a finding meets only a few."""

    def __init__(self, cluster_file: ClusterFile) -> None:
        entries = cluster_file.cluster.check_ignore
        self._by_target = ByTarget((entry.target, entry) for entry in entries if entry.target)
        self._by_file: dict[str, list[Exemption]] = {}
        for entry in (entry for entry in entries if not entry.target):
            file = "" if not entry.file or "*" in entry.file else entry.file.rstrip("/")
            self._by_file.setdefault(file, []).append(entry)

    def cover(self, finding: Finding) -> bool:
        steps = (finding.file or "").split("/")
        places = {"/".join(steps[:length]) for length in range(len(steps) + 1)}
        entries = [entry for place in places for entry in self._by_file.get(place, ())]
        entries += self._by_target.matching(finding.object) if finding.object else ()
        can_be = finding.rule in (*RULES, *RENDER_WARNINGS)
        return can_be and any(_covers(entry, finding) for entry in entries)


def faulty_exemptions(cluster_file: ClusterFile) -> Iterator[Finding]:
    for each in cluster_file.cluster.check_ignore:
        if each.rule not in (*RULES, *RENDER_WARNINGS):
            yield Finding(
                rule="invalid-input",
                severity="error",
                message=f"{each.rule!r} is not a rule that can be turned off",
                file=cluster_file.part_with(("check", "ignore")).path,
                line=each.line,
                fix=choose_among(each.rule, RULES, "rules"),
            )


def _covers(exemption: Exemption, finding: Finding) -> bool:
    """As far as its target does not decide."""
    file, path = exemption.file, exemption.path
    return (
        exemption.rule == finding.rule
        and (file is None or _at_or_below(file, finding.file))
        and (path is None or _at_or_below(path, finding.path))
    )


def _at_or_below(pattern: str, path: str | None) -> bool:
    return path is not None and wildcard(f"{pattern.rstrip('/')}/*", f"{path}/")
