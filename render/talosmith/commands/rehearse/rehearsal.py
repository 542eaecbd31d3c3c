"""The rehearsal itself: Talos's part, then Argo CD's, then the Pods."""

from collections.abc import Iterator, Sequence
from functools import partial

from talosmith.commands.rehearse import argo, talos, terraform
from talosmith.commands.rehearse.answers import Answer
from talosmith.commands.rehearse.pods import makes_pods, try_pod
from talosmith.commands.rehearse.pruning import pruning
from talosmith.commands.rehearse.revision import Revision
from talosmith.commands.rehearse.server import Server, converts_by_webhook, is_aggregated
from talosmith.commands.rehearse.stand_ins import Retry
from talosmith.commands.rehearse.verdict import Verdicts, about, is_immutable
from talosmith.commands.rehearse.webhooks import webhook_notes
from talosmith.model import progress
from talosmith.model.findings import Finding, count
from talosmith.model.objects import KubeObject
from talosmith.model.paths import lookup
from talosmith.programs.kubernetes import Api
from talosmith.talos.versions import prunes

_MOST_FILES = 6


class Rehearsal:
    """With a `base`, an upgrade from that; without, a first boot."""

    def __init__(self, api: Api, head: Revision, base: Revision | None = None) -> None:
        self._server = Server(api)
        self._head, self._base = head, base
        self._verdicts = Verdicts(head, {each.id: each for each in base.objects} if base else {})
        self._by_talos: list[KubeObject] = []
        self._by_argo: list[KubeObject] = []
        self.pods = 0
        """How many were tried."""

    def run(self) -> list[Finding]:
        findings = [*(self._upgrade(self._base) if self._base else self._first_boot()), *self._deploy()]
        return list(self._marked([*findings, *self._pods(), *self._unanswered()]))

    def _marked(self, findings: Sequence[Finding]) -> Iterator[Finding]:
        apps = (*self._head.apps.apps, *(self._base.apps.apps if self._base else ()))
        owners = {(made.id, made.file): app for app in reversed(apps) for made in app.objects}
        for finding in findings:
            app = finding.object and finding.file and owners.get((finding.object, finding.file))
            yield app.mark(finding) if app else finding

    def _first_boot(self) -> Iterator[Finding]:
        answers = talos.boot(self._server, self._head.objects, self._head.repository.talos)
        self._by_talos = [each.object for each in answers if each.ok]
        first = next((each for each in answers if talos.blocks(each)), None)
        for index, answer in enumerate(answers):
            effect = "Talos skips it and continues."
            if answer is first:
                effect = f"Talos stops here on every pass{_blocked(answers[index + 1 :], 'created')}."
            elif talos.blocks(answer):
                effect = "Talos would stop here too."
            yield from self._verdicts.of(answer, self._retry(answer), effect)

    def _upgrade(self, base: Revision) -> Iterator[Finding]:
        talos.boot(self._server, base.objects, base.repository.talos)
        terraform.create_namespaces(self._server, self._head.snapshot.terraform)
        argo.sync(self._server, base.apps.apps)
        version = self._head.repository.talos
        answers = talos.upgrade(self._server, self._head.objects, version)
        first = next((each for each in answers if not each.ok and not _is_stale_job(each)), None)
        for index, answer in enumerate(answers):
            if _is_stale_job(answer):
                yield self._stale_job(answer)
                self._server.delete(answer.object)
                answer = self._server.write(answer.object, "apply" if answer.verb == "apply" else "create")
            effect = "`upgrade-k8s` would stop here too."
            if prunes(version):
                effect = "`upgrade-k8s` fails on it, and does not finish the sync or prune."
            elif answer is first or not (first or answer.ok):
                effect = f"`upgrade-k8s` stops here{_blocked(answers[index + 1 :], 'updated')}."
            if answer.ok or is_immutable(answer):
                self._by_talos.append(answer.object)
            yield from self._verdicts.of(answer, self._retry(answer), effect)
        yield from pruning(base, self._head)

    def _stale_job(self, answer: Answer) -> Finding:
        message = "`upgrade-k8s` cannot update a Job, so it fails while this one exists"
        seconds = lookup(self._server.live(answer.object), "spec", "ttlSecondsAfterFinished")
        if seconds is not None:
            message += f"; Kubernetes deletes the Job {seconds} s after it finishes"
            return about(answer.object, "immutable", "note", message)
        fix = "`talosmith apply` deletes it first if it has finished, and it then runs again"
        return about(answer.object, "immutable", "warning", message, fix=fix)

    def _deploy(self) -> Iterator[Finding]:
        terraform.create_namespaces(self._server, self._head.snapshot.terraform)
        for app, answer in argo.sync(self._server, self._head.apps.apps):
            if answer.ok or is_immutable(answer):
                self._by_argo.append(answer.object)
            effect = f"Argo CD cannot sync the app {app.name}."
            yield from self._verdicts.of(answer, self._retry(answer), effect, by_argo=True)

    def _pods(self) -> Iterator[Finding]:
        self._server.settle()
        workloads = list(filter(makes_pods, (*self._by_talos, *self._by_argo)))
        self.pods = len(workloads)
        with progress.task("trying Pods", total=self.pods) as task:
            answers = list(map(task.counted(partial(try_pod, self._server)), workloads))
        for answer in answers:
            if not answer.ok:
                yield self._verdicts.of_pod(answer, partial(try_pod, self._server))

    def _unanswered(self) -> Iterator[Finding]:
        objects = [*self._by_talos, *self._by_argo]
        booted = [] if self._base else self._by_talos
        yield from webhook_notes(self._server, booted, objects[len(booted) :])
        for each in objects:
            if converts_by_webhook(each):
                yield about(
                    each, "webhook", "note", "no Pod runs here, so its conversion webhook was not asked"
                )
            elif is_aggregated(each):
                yield about(
                    each, "not-covered", "note", "it is valid, but no Pod runs here to serve that API"
                )

    def _retry(self, answer: Answer) -> Retry:
        return partial(self._server.write, verb=answer.verb, dry_run=True)


def _is_stale_job(answer: Answer) -> bool:
    return answer.object.id.is_job and is_immutable(answer)


def _blocked(later: Sequence[Answer], done: str) -> str:
    if not later:
        return ""
    files = list(dict.fromkeys(each.object.file for each in later))
    named = ", ".join(files[:_MOST_FILES]) + " and more" * (len(files) > _MOST_FILES)
    return f", which keeps {count(len(later), 'later object')} from being {done} (from {named})"
