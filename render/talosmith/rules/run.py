"""Every mistake in a repository, in one run. `check` prints them, and `apply` stops at them."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from talosmith.model.components import Component
from talosmith.model.errors import InputError, LockError, TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.layout import find_root, read_cluster_file
from talosmith.repo.repository import Repository
from talosmith.rules import exemptions, keyed, layers, placeholders, unstable
from talosmith.rules.apps import refused_apps
from talosmith.rules.capabilities import talos_capabilities
from talosmith.rules.causes import by_cause, caused_by, fold_unread
from talosmith.rules.configs import node_configs
from talosmith.rules.context import Context
from talosmith.rules.files import File, read_files, with_files_of
from talosmith.rules.flux import flux_apps
from talosmith.rules.network import talos_network
from talosmith.rules.nodes import node_conflicts
from talosmith.rules.plaintext import plaintext_secrets
from talosmith.rules.renovate import renovate_blind
from talosmith.rules.schemas import schemas
from talosmith.rules.secret_refs import secret_refs
from talosmith.rules.size import config_size
from talosmith.rules.sops_config import sops_config, stops_render
from talosmith.rules.unused_values import unused_values
from talosmith.rules.yaml_traps import yaml_traps
from talosmith.snapshot.argo import App
from talosmith.snapshot.argo.charts import ChartUse, Values
from talosmith.snapshot.assemble import missing_bundle
from talosmith.snapshot.downloads import unlocked
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.strays import stray_files, unread_strays, unused_layers
from talosmith.snapshot.template import read_values

_OBJECT_RULES = (
    layers.missing_namespaces,
    layers.unknown_kinds,
    layers.two_owners,
    layers.inline_jobs,
    schemas,
    secret_refs,
    talos_capabilities,
    flux_apps,
    refused_apps,
)


def check(start: Path, sources: Sources, *, quick: bool = False, deploy: bool = True) -> Report:
    """`quick` runs only the rules that need no chart. Without `deploy`, only bootstrap/ is read."""
    run = _Run(find_root(start), deploy)
    snapshot = None
    with run.noting():
        repository = Repository.open(run.root, run.note)
        run.findings += (*stray_files(repository), *unused_layers(repository))
        with run.noting():
            run.findings += repository.check_versions()
        snapshot = None if quick else Snapshot(repository, sources)
    if snapshot is None:
        run.read_files()
        run.check_files(with_key=not quick)
        return _report(run, None)
    # The rules keep Python busy, so helm gets on with the renders that they will ask for.
    context, _ = process.both(lambda: run.check_all(snapshot), lambda: _render_ahead(snapshot))
    return _report(run, context)


def _render_ahead(snapshot: Snapshot) -> None:
    with contextlib.suppress(TalosmithError):  # the rules meet it again, and report it
        charts = (component for component in snapshot.rendering().components if component.chart)
        snapshot.probe(each.id for chart in charts for each in chart.objects)


class _Run:
    def __init__(self, root: Path, deploy: bool) -> None:
        self.root = root
        self.findings: list[Finding] = []
        self.deploy = deploy
        self.files: list[File] = []
        self._clear: keyed.ClearValues = {}

    def note(self, error: TalosmithError) -> None:
        rule = "invalid-input" if isinstance(error, InputError) else "incomplete"
        self.findings.append(Finding.from_error(rule, error))

    @contextlib.contextmanager
    def noting(self) -> Iterator[None]:
        """One part that fails must not hide what the others find."""
        try:
            yield
        except TalosmithError as error:
            self.note(error)

    def read_files(self) -> None:
        self.files = read_files(self.root, self.note, deploy=self.deploy)

    def check_all(self, snapshot: Snapshot) -> Context | None:
        """None if an error kept the objects from being checked."""
        self.read_files()
        with self.noting():
            self.files = with_files_of(self.root, snapshot.apps.apps if self.deploy else [], self.files)
        self.check_files(with_key=True)
        with self.noting():
            return self.check_objects(snapshot)
        return None

    def check_files(self, *, with_key: bool) -> None:
        opened = keyed.open_with_key(self.files) if with_key else keyed.Opened()
        self._clear = opened.clear
        for file in self.files:
            self.findings += (*plaintext_secrets(file), *yaml_traps(file))
            self.findings += placeholders.left_to_replace(file, self._clear)
        self.findings += sops_config(self.root, self.files, opened.cluster_keys)
        self.findings += opened.findings
        self.findings += keyed.stale_ca(self.files, opened.ca)
        self.findings += renovate_blind(self.root, self.files)

    def check_objects(self, snapshot: Snapshot) -> Context:
        failed = {finding.file for finding in self.findings if finding.rule == "invalid-input"}
        whole = not any(
            file.in_bootstrap and not file.is_talos and file.path in failed for file in self.files
        )
        whole = whole and not any(stray.pinned for stray in unread_strays(snapshot.repository))
        context = Context(snapshot, self.files, with_apps=self.deploy, files_whole=whole)
        charts = [component for component in snapshot.rendering().components if component.chart]
        steps = [
            partial(self._run_object_rules, snapshot, context),
            partial(self._check_configs, snapshot, context),
            *(partial(self._check_app, context, app, use) for app in context.apps for use in app.chart_uses),
            *(partial(self._check_chart, snapshot, context, chart) for chart in charts),
        ]
        process.parallel(self._attempt, steps, "checking charts and machine config")
        self.findings += unlocked(snapshot, apps=self.deploy)
        for unread in snapshot.unread():
            if unread.manifest and not isinstance(unread.error, InputError | LockError):
                self.findings.append(Finding.from_error("unread", unread.error, "warning"))
            else:
                self.note(unread.error)
        return context

    def _attempt(self, step: Callable[[], None]) -> None:
        with self.noting():
            step()

    def _run_object_rules(self, snapshot: Snapshot, context: Context) -> None:
        # What a finding says of a stand-in need not hold for the secret.
        found = [
            finding
            for rule in _OBJECT_RULES
            for finding in rule(context)
            if snapshot.secrets.scrub(finding.message) == finding.message
        ]
        found += snapshot.apps.findings if self.deploy else ()
        found += snapshot.terraform.findings
        found += (note for note in snapshot.rendering().notes if note.severity != "note")
        self.findings += _without_consequences(found, context)

    def _check_configs(self, snapshot: Snapshot, context: Context) -> None:
        if snapshot.repository.layout.bundle is None:
            self.findings.append(Finding.from_error("missing-bundle", missing_bundle(), "warning"))
        configs = node_configs(snapshot)
        self.findings += configs.old_fields.values()
        for failure in configs.errors.values():
            self.note(failure)
        for made in configs.made:
            with self.noting():
                self.findings += (*made.notes, *placeholders.unfilled_variables(snapshot, made, self._clear))
                if made.node.is_control_plane:
                    self.findings += list(talos_network(context, made.config))
                    self.findings += list(
                        config_size(len(made.config.text.encode()), snapshot.rendering().components)
                    )
        self.findings += list(node_conflicts(snapshot, configs.made))

    def _check_chart(self, snapshot: Snapshot, context: Context, component: Component) -> None:
        self.findings += unused_values(context, _chart_use(snapshot, component))
        made = context.of_component(component)
        self.findings += unstable.unstable_fields(context, made, snapshot.masker)

    def _check_app(self, context: Context, app: App, use: ChartUse) -> None:
        self.findings += map(app.mark, unused_values(context, use))
        made = context.of_app(app)
        self.findings += unstable.unstable_fields(context, made, unstable.probe_app(app, use))


def _without_consequences(findings: Sequence[Finding], context: Context) -> Iterator[Finding]:
    """What could not be told for a reason that another finding gives is not said again."""
    undefined = {
        f"{finding.object.kind}.{finding.object.group}".rstrip(".")
        for finding in findings
        if finding.rule == "unknown-kind" and finding.object and finding.severity == "error"
    }
    for finding in findings:
        if finding.rule == "unknown-scope" and (context.broken or undefined & set(finding.message.split())):
            continue
        if finding.rule in ("unread", "unknown-scope"):
            yield caused_by(finding.message, finding)
        elif not (context.broken and finding.severity == "note"):
            yield finding


def _chart_use(snapshot: Snapshot, component: Component) -> ChartUse:
    assert component.chart
    release = snapshot.repository.releases[component.name]
    layers, _ = read_values(snapshot.repository, release, snapshot.sources, snapshot.secrets)
    return ChartUse(
        title=str(release.ref),
        chart=component.chart.archive,
        dependencies=component.chart.dependencies,
        release=release.name,
        namespace=release.options.namespace,
        kubernetes=snapshot.repository.kubernetes,
        api_versions=release.options.api_versions,
        layers=tuple(Values(values.value, opened.file.path, values.line) for opened, values in layers),
        file=component.file,
    )


def _distinct(findings: Sequence[Finding], files: Sequence[File]) -> list[Finding]:
    """In order, and without a render's complaint about a file that `sops-config` has explained."""
    explained = {each.file for each in findings if each.rule == "sops-config" and each.severity == "error"}
    explained &= {each.path for each in files if stops_render(each)}
    # A broken file is met by itself, and again by the app that reads it.
    of_apps = {(e.file, e.line, e.message) for e in findings if e.rule == "invalid-input" and e.app}
    findings = [e for e in findings if e.app or (e.file, e.line, e.message) not in of_apps]
    kept = (
        e for e in by_cause(fold_unread(findings)) if not (e.rule == "invalid-input" and e.file in explained)
    )
    return sorted(
        kept, key=lambda each: (each.file or "", each.line or 0, each.rule, str(each.object), each.message)
    )


def _report(run: _Run, context: Context | None) -> Report:
    scope = count(len([file for file in run.files if file.documents]), "file")
    if context:
        scope += f", {count(len(context.apps), 'app')}" if run.deploy else ""
        scope += f" and {count(len(context.applied), 'object')}"
    findings = kept = run.findings
    with contextlib.suppress(InputError):  # already a finding
        cluster_file = read_cluster_file(run.root)
        ignored_by_user = exemptions.Exemptions(cluster_file)
        kept = [each for each in findings if not ignored_by_user.cover(each)]
        scope += f", {ignored} ignored" if (ignored := len(set(findings) - set(kept))) else ""
        kept += exemptions.faulty_exemptions(cluster_file)
    shown = _distinct(kept, run.files)
    complete = all(each.rule != "incomplete" for each in shown)
    tally = Counter(each.severity for each in shown)
    result = (
        ", ".join(count(tally[each], each) for each in ("error", "warning") if tally[each]) or "no mistakes"
    )
    summary = f"{result.capitalize()} in {scope}." + ("" if complete else " Part of it could not be checked.")
    return Report(
        title="Check", summary=summary, sections=(Section(findings=tuple(shown)),), complete=complete
    )
