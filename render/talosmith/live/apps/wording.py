"""A difference in an app's object: Argo CD fixes it, and Talos does not."""

from dataclasses import replace
from typing import Any

from talosmith.compare.live.differences import Difference
from talosmith.compare.marks import Fields
from talosmith.live.drift.observe import Observed
from talosmith.live.drift.wording import Wording
from talosmith.model import argo
from talosmith.model.findings import Finding, Severity
from talosmith.model.paths import ABSENT


class AppWording(Wording):
    """For an object that Argo CD calls Synced, or a field that someone else wrote."""

    def __init__(self, observed: Observed, hidden: Fields, app: str, *, show_live: bool) -> None:
        super().__init__(observed, hidden, None, keyless=True, show_live=show_live, rolled_out=True)
        self._app = app

    def finding(self, rule: str, severity: Severity, message: str, **more: Any) -> Finding:
        finding = super().finding(rule, severity, message, **more)
        return replace(finding, file=self._observed.wanted.file, app=self._app)

    @property
    def roll_out(self) -> str:
        return f"run `argocd app sync {self._app}`"

    def _cause(self, difference: Difference, pointer: str) -> tuple[str, str]:
        writer = difference.writer
        if writer and writer.name == argo.MANAGER:
            why = (
                "Argo CD wrote it and sees no difference: it was removed from git, a webhook changed it, "
                "or the two renders differ"
            )
            fix = f"run `{self._removal(pointer)}`" if difference.change.before is ABSENT else self.roll_out
            return why, f"{fix}; if it comes back, list the field under `ignoreDifferences`"
        if writer and writer.is_talos:
            fix = f"run `{self._removal(pointer)}`" if difference.change.before is ABSENT else self.roll_out
            return f"written by {writer}, and Argo CD has not replaced it", fix
        return super()._cause(difference, pointer)
