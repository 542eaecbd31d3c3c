"""Reading the apps at the commits that Argo CD has synced, which may differ from the checkout."""

import contextlib
import functools
import time

from talosmith.compare.fields import changes
from talosmith.compare.marks import NOTHING, Fields, Marks, Probed
from talosmith.compare.mask import Masker
from talosmith.live.apps.expected import ExpectedApps
from talosmith.model.errors import TalosmithError
from talosmith.model.objects import ObjectId
from talosmith.programs import git
from talosmith.programs.git_commit import run_git
from talosmith.repo.repository import Repository
from talosmith.snapshot.snapshot import Snapshot


class Revisions(contextlib.ExitStack):
    """Each commit is rendered once, and only if the checkout's files differ from it."""

    def __init__(self, checkout: ExpectedApps) -> None:
        super().__init__()
        self.checkout = checkout
        self._root = checkout.snapshot.repository.root
        self._known: dict[str, ExpectedApps | None] = {}
        self._again: dict[ExpectedApps, ExpectedApps] = {}

    def at(self, revision: str) -> ExpectedApps | None:
        """None if the clone lacks the revision, or it cannot be read."""
        if revision not in self._known:
            self._known[revision] = None
            with contextlib.suppress(TalosmithError):
                self._known[revision] = self._read(git.resolve(self._root, revision))
        return self._known[revision]

    def changed(self, revision: ExpectedApps, name: str) -> list[ObjectId]:
        """The objects of an app that the checkout renders otherwise."""
        ours, theirs = self.checkout.apps[name].bodies, revision.apps[name].bodies
        masker, found = self.masker(self.checkout, name), []
        for id in ours | theirs:
            paths = [change.left for change in changes(ours.get(id), theirs.get(id))]
            if any(not masker.is_unknown(id) and not masker.marks(id).unstable.covers(p) for p in paths):
                found.append(id)
        return found

    def has(self, commit: str) -> bool:
        return self._git("cat-file", "-e", commit) is not None

    def relation(self, commit: str) -> str:
        """Of the checkout to a commit that the clone has: level, ahead, behind or apart."""
        counts = self._git("rev-list", "--count", "--left-right", f"HEAD...{commit}") or "1 1"
        ahead, behind = (number != "0" for number in counts.split())
        return ("apart" if behind else "ahead") if ahead else ("behind" if behind else "level")

    def masker(self, revision: ExpectedApps, name: str) -> Masker:
        """For one app. No secret flows into it, so probing is one more render."""
        probe = functools.cache(lambda: self._probe(revision, name))
        return Masker(lambda _: probe())

    def _probe(self, revision: ExpectedApps, name: str) -> Probed:
        if revision not in self._again:
            if any(app.chart_uses for app in revision.read.apps):
                time.sleep(1 - time.time() % 1)  # a chart that stamps the time must get the chance to show it
            self._again[revision] = self._render(revision.snapshot.repository)
        first, again = (side.apps[name].bodies for side in (revision, self._again[revision]))
        both = first.keys() & again.keys()
        marks = {id: Marks(Fields.between(first[id], again[id]), NOTHING) for id in both}
        return Probed(marks, frozenset(first.keys() ^ again.keys()))

    def _read(self, commit: str) -> ExpectedApps:
        if not git.touched(self._root, commit):
            return self.checkout
        folder = self.enter_context(git.checkout(self._root, commit))
        return self._render(Repository.planned(folder, {}))

    def _render(self, repository: Repository) -> ExpectedApps:
        return ExpectedApps(Snapshot(repository, self.checkout.snapshot.sources), self.checkout.names)

    def _git(self, *arguments: str) -> str | None:
        with contextlib.suppress(TalosmithError):
            result = run_git(self._root, *arguments)
            return None if result.code else result.stdout
        return None
