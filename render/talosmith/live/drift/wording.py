"""A difference in words: what differs, why, and the command that fixes it."""

import json
import re
import shlex
from typing import Any

from talosmith.compare import mask
from talosmith.compare.describe import line_diff
from talosmith.compare.fields import Change
from talosmith.compare.live.differences import Difference
from talosmith.compare.marks import Fields
from talosmith.live.drift.observe import Observed
from talosmith.model.findings import Finding, Severity
from talosmith.model.paths import ABSENT, to_pointer
from talosmith.model.workloads import is_older

NOT_ROLLED_OUT = "git changed and was not rolled out"

_SECRET_LOOKING = re.compile(
    r"passw|secret|token|credential|(api|access|private).?key|://[^/\s]+:[^/\s]+@", re.IGNORECASE
)


class Wording:
    def __init__(
        self,
        observed: Observed,
        hidden: Fields,
        sync_command: str | None,
        *,
        keyless: bool,
        show_live: bool = False,
        rolled_out: bool | None = None,
    ) -> None:
        """`sync_command` makes Talos apply the manifests that the node holds.

        `rolled_out` is what the stamp of the object's component says; None if there is none.
        """
        self._rolled_out = rolled_out
        self._unless_stamped = "" if rolled_out else f"{NOT_ROLLED_OUT}, or "
        self._observed = observed
        self._live = observed.live or {}
        self._sync = sync_command
        self._has_stand_ins = keyless and observed.component.has_secrets
        self._show_live = show_live
        self._hidden = hidden

    def finding(
        self, rule: str, severity: Severity, message: str, *, fix: str | None = None, **more: Any
    ) -> Finding:
        observed = self._observed
        return Finding(
            rule=rule,
            severity=severity,
            message=message,
            file=observed.component.file,
            line=observed.wanted.line,
            object=observed.wanted.id,
            fix=fix,
            **more,
        )

    @property
    def roll_out(self) -> str:
        return "run `talosmith apply`" + (
            f": it applies the config, then runs `{self._sync}`" if self._sync else ""
        )

    def missing(self) -> Finding:
        message = f"it is not in the cluster; {self._unless_stamped}it was deleted by hand"
        return self.finding("missing", "error", message, fix=self.roll_out)

    def difference(self, difference: Difference) -> Finding:
        change = difference.change
        git, live = self._values(difference)
        label, path, detail = mask.label(change, self._hidden) or "a field", self._pointer(change), None
        if change.before is ABSENT:
            rule, what = "only-live", f"{label} is only live: {mask.spell(live)}"
        elif change.after is ABSENT:
            rule, what = "only-in-git", f"{label} is only in git: {mask.spell(git)}"
        elif change.reordered:
            rule, what = (
                "changed",
                f"{label} is in another order: {mask.spell(git)} in git, {mask.spell(live)} live",
            )
        elif detail := _line_diff(git, live):
            rule, what = "changed", f"{label} differs (- git, + live)"
        else:
            rule, what = "changed", f"{label} is {mask.spell(git)} in git, {mask.spell(live)} live"
        if difference.overridden:
            how = "seems to have dropped it as empty" if change.after is ABSENT else "took it over"
            return self.finding("controller-owned", "note", f"{what}; {difference.writer} {how}", path=path)
        if difference.may_be_admitted and self._rolled_out:
            message = f"{what}; git was rolled out, so a webhook added it"
            return self.finding("controller-owned", "note", message, path=path)
        why, fix = self._cause(difference, path)
        if self._has_stand_ins and change.before == "":
            # What a chart picks out of a stand-in that does not parse is empty in every probe.
            fix += (
                "; if the chart derives this from a secret, "
                "declare a format or a value for that secret under `standIns`"
            )
        return self.finding(rule, "error", f"{what}; {why}", fix=fix, path=path, detail=detail)

    def downgrade(self, difference: Difference) -> Finding | None:
        change = difference.change
        git, live = self._values(difference)
        if change.path[-1:] != ("image",) or not is_older(str(git), str(live)):
            return None
        return self.finding(
            "downgrade",
            "warning",
            f"A ROLL-OUT WOULD DOWNGRADE {live} to {git}",
            fix="unless you mean to go back, raise the pin in git before any `apply` or `upgrade-k8s`",
            path=self._pointer(change),
        )

    def _values(self, difference: Difference) -> tuple[Any, Any]:
        change = difference.change
        git = mask.masked(change.before, change.left, self._hidden)
        if self._hidden.covers(change.left) or (
            self._observed.wanted.id.is_secret and change.right[0] == "data"
        ):
            return git, mask.MASK
        if change.reordered:
            return git, change.after
        if self._may_be_secret(difference):
            return git, mask.masked_unless_harmless(change.after, change.right)
        return git, change.after

    def _may_be_secret(self, difference: Difference) -> bool:
        """Of a live value. Probing cannot mark a secret that was removed from git."""
        change, component = difference.change, self._observed.component
        if not self._show_live or component.has_secrets or self._observed.wanted.id.is_secret or self._hidden:
            return True
        if _SECRET_LOOKING.search(f"{change.steps[-2:]} {change.after}"):
            return True
        # A value that moves into a Secret leaves nothing in its old place, or a variable's name.
        moved = change.before in (ABSENT, "") or "$" in str(change.before)
        by_hand = difference.writer and difference.writer.edits_by_hand
        return moved and not by_hand and component.mentions_secrets

    def _pointer(self, change: Change) -> str:
        return to_pointer(change.path[: len(self._hidden.covering(change.left) or change.path)])

    def _cause(self, difference: Difference, pointer: str) -> tuple[str, str]:
        writer, everyone = difference.writer, self._observed.writers
        change = difference.change
        if writer is None and pointer == "/spec/replicas" and change.before is ABSENT and change.after:
            ignore = "if an autoscaler sets it, list the field under `drift.ignore`"
            why = f"{self._unless_stamped}it was scaled by hand, or by an autoscaler that is not in git"
            return why, f"put it in git, or undo it: `{self._removal(pointer)}`; {ignore}"
        if writer is None:
            # Removing a field leaves no record of who did it.
            editors = [e for e in everyone if e.edits_by_hand]
            how = "removed" if difference.change.after is ABSENT else "edited"
            last = f" (the object was last edited by {editors[-1]})" if editors else ""
            undo = (
                f"; if it stays, run `{self._removal(pointer)}`" if difference.change.before is ABSENT else ""
            )
            return f"{self._unless_stamped}it was {how} by hand{last}", self.roll_out + undo
        if writer.is_talos:
            return self._cause_in_talos(difference, pointer)
        if (
            writer.applies_whole_objects
            and writer == everyone[0]
            and not any(each.is_talos for each in everyone)
        ):
            return f"{self._unless_stamped}{writer} applied something else", self.roll_out
        # Talos 1.13 and later leave alone a field that git does not set.
        if difference.change.before is ABSENT:
            return f"edited by {writer}", f"put it in git, or undo it: `{self._removal(pointer)}`"
        return f"edited by {writer}", f"put it in git; or to undo it, {self.roll_out}"

    def _cause_in_talos(self, difference: Difference, pointer: str) -> tuple[str, str]:
        """The server records what a webhook does to Talos's write as Talos's."""
        ignore = "if a webhook sets it, list the field under `drift.ignore`"
        if self._rolled_out is None and difference.may_be_admitted:
            return f"{NOT_ROLLED_OUT}, or a webhook added it", f"{self.roll_out}; {ignore}"
        if not self._rolled_out:
            return NOT_ROLLED_OUT, self.roll_out
        if difference.change.before is ABSENT:
            return (
                "it was removed from git, and the roll-out did not remove it",
                f"run `{self._removal(pointer)}`",
            )
        return "the roll-out did not reach it, or a webhook changed it", f"{self.roll_out}; {ignore}"

    def _removal(self, pointer: str) -> str:
        id = self._observed.wanted.id
        namespace = self._live["metadata"].get("namespace")
        patch = json.dumps([{"op": "remove", "path": pointer}], separators=(",", ":"))
        resource = f"{id.kind}.{id.group}".rstrip(".").lower()
        return shlex.join(
            [
                "kubectl",
                *(["-n", namespace] if namespace else []),
                "patch",
                f"{resource}/{id.name}",
                "--type=json",
                "-p",
                patch,
            ]
        )


def _line_diff(git: Any, live: Any) -> str | None:
    long_texts = isinstance(git, str) and isinstance(live, str) and "\n" in git + live
    return line_diff(git, live) if long_texts and mask.MASK not in (git, live) else None
