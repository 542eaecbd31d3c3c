"""`check`: every mistake in a repository, in one run."""

import contextlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from talosmith.commands.render import manifests_of, version_notes
from talosmith.model.components import Component
from talosmith.model.errors import DownloadError, InputError, TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.programs import process
from talosmith.programs.sources import Sources
from talosmith.repo.layout import find_root, read_cluster_file
from talosmith.repo.repository import Repository
from talosmith.rules import exemptions, keyed, layers, unstable
from talosmith.rules.context import Applied, Context
from talosmith.rules.files import File, read_files
from talosmith.rules.network import talos_network
from talosmith.rules.plaintext import plaintext_secrets
from talosmith.rules.renovate import renovate_blind
from talosmith.rules.schemas import schemas
from talosmith.rules.secret_refs import secret_refs
from talosmith.rules.size import config_size
from talosmith.rules.sops_config import sops_config, stops_render
from talosmith.rules.unused_values import unused_values
from talosmith.rules.yaml_traps import yaml_traps
from talosmith.snapshot.argo import App, read_deploy
from talosmith.snapshot.argo.apps import UnreadError, as_finding
from talosmith.snapshot.argo.charts import ChartUse, Values
from talosmith.snapshot.assemble import Assembler, missing_bundle
from talosmith.snapshot.external import download_external
from talosmith.snapshot.namespaces import add_namespaces
from talosmith.snapshot.patch_manifests import patch_manifests
from talosmith.snapshot.patches import Patch
from talosmith.snapshot.probe import probe
from talosmith.snapshot.renderer import Renderer, Rendering
from talosmith.snapshot.template import split_values

_OBJECT_RULES = (
    layers.missing_namespaces,
    layers.unknown_kinds,
    layers.two_owners,
    layers.inline_jobs,
    schemas,
    secret_refs,
)


def check(start: Path, sources: Sources, *, quick: bool = False, deploy: bool = True) -> Report:
    """`quick` runs only the rules that need no chart. Without `deploy`, only bootstrap/ is read."""
    run = _Run(find_root(start), deploy)
    run.check_files(with_key=not quick)
    scope = count(len([each for each in run.files if each.documents]), "file")
    with run.noting():
        repository = Repository.open(run.root, run.note)
        with run.noting():
            run.findings += version_notes(repository)
        if not quick:
            context = run.check_objects(Renderer(repository, sources, keyless=True))
            scope += (
                f", {count(len(context.apps), 'app')}" * deploy
                + f" and {count(len(context.applied), 'object')}"
            )
    return _report(run, scope)


class _Run:
    def __init__(self, root: Path, deploy: bool) -> None:
        self.root = root
        self.findings: list[Finding] = []
        self._deploy = deploy
        self.files = read_files(root, self.note, deploy=deploy)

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

    def check_files(self, *, with_key: bool) -> None:
        for file in self.files:
            self.findings += (*plaintext_secrets(file), *yaml_traps(file))
        opened = keyed.open_with_key(self.files) if with_key else keyed.Opened()
        self.findings += sops_config(self.root, self.files, opened.cluster_keys)
        self.findings += opened.findings
        self.findings += keyed.stale_ca(self.files, opened.ca)
        self.findings += renovate_blind(self.root, self.files)

    def check_objects(self, renderer: Renderer) -> Context:
        repository = renderer.repository
        rendering = _with_unverified(renderer, renderer.render(on_error=self.note))
        context = Context(repository, self.files, [Applied(each) for each in rendering.objects])
        failed = {each.file for each in self.findings if each.rule == "invalid-input"}
        wanted = {f.path for f in (*repository.layout.values.values(), *repository.layout.manifests.values())}
        wanted |= {each.path for each in self.files if each.in_bootstrap and not each.is_talos} & failed
        context.components_whole = context.first_layer_whole = wanted <= {
            e.file for e in rendering.components
        }
        self._read_beside_components(renderer, context)
        if self._deploy:
            beside = [each.object for each in context.applied[len(rendering.objects) :]]
            deployment = read_deploy(renderer, rendering, beside)
            self.findings += deployment.findings
            context.apps, context.gaps = deployment.apps, deployment.gaps
            context.applied += [Applied(each, app) for app in context.apps for each in app.objects]
        elif (self.root / "deploy").is_dir():
            context.gaps = {""}
        self.findings += (each for each in rendering.notes if each.severity != "note")
        for rule in _OBJECT_RULES:
            # What a finding says of a stand-in need not hold for the secret.
            self.findings += (e for e in rule(context) if renderer.secrets.scrub(e.message) == e.message)
        steps = [
            partial(self._check_configs, renderer, rendering, context),
            *(
                partial(self._check_component, renderer, rendering, context, each)
                for each in rendering.components
                if each.chart
            ),
            *(partial(self._check_app, context, app, use) for app in context.apps for use in app.chart_uses),
        ]
        process.parallel(self._attempt, steps)
        return context

    def _attempt(self, step: Callable[[], None]) -> None:
        with self.noting():
            step()

    def _read_beside_components(self, renderer: Renderer, context: Context) -> None:
        """External manifests, and those that a patch holds or names."""
        listed = held = False
        with self.noting():
            downloads = download_external(renderer)
            context.applied += [Applied(each, external=True) for each in downloads.objects]
            self.findings += map(as_finding, downloads.errors)
            listed = not downloads.errors
        with self.noting():
            held = self._read_patches(renderer, context)
        context.components_whole &= held
        context.first_layer_whole &= held and listed

    def _read_patches(self, renderer: Renderer, context: Context) -> bool:
        """Whether all of their manifests could be read."""
        found = patch_manifests(renderer)
        context.applied += map(Applied, found.objects)
        fix = "move it to a file of its own in bootstrap/, where only Secret data is encrypted"
        unread: list[tuple[Patch, TalosmithError]] = [
            (patch, UnreadError(f"{name} is encrypted, so the rules do not know its objects", fix=fix))
            for name, patch in found.encrypted.items()
        ]
        for manifest, patch in found.external.items():
            try:
                for each in renderer.sources.manifest(manifest).objects:
                    placed = replace(each, file=patch.file.path, line=patch.document.line)
                    context.applied.append(Applied(placed, external=True))
            except DownloadError as error:
                unread.append((patch, error))
        self.findings += (replace(as_finding(e), file=p.file.path, line=p.document.line) for p, e in unread)
        return not unread

    def _check_configs(self, renderer: Renderer, rendering: Rendering, context: Context) -> None:
        if renderer.repository.layout.bundle is None:
            self.findings.append(Finding.from_error("missing-bundle", missing_bundle(), "warning"))
        assembler, manifests = Assembler(renderer), manifests_of(renderer, rendering)
        for node in renderer.repository.cluster.nodes:
            with self.noting():
                config = assembler.config(node, manifests)
                self.findings += config.notes
                if node.is_control_plane:
                    self.findings += list(talos_network(context, config.documents))
                    self.findings += list(config_size(len(config.text.encode()), rendering.components))

    def _check_component(
        self, renderer: Renderer, rendering: Rendering, context: Context, component: Component
    ) -> None:
        self.findings.extend(unused_values(context, _chart_use(renderer, component)))
        probed = probe(renderer, rendering, [component.name])[component.name]
        self.findings += [
            f for each in component.objects for f in unstable.unstable_fields(context, Applied(each), probed)
        ]

    def _check_app(self, context: Context, app: App, use: ChartUse) -> None:
        self.findings += unused_values(context, use)
        probed = unstable.probe_app(app, use)
        self.findings += [
            f for each in app.objects for f in unstable.unstable_fields(context, Applied(each, app), probed)
        ]


def _with_unverified(renderer: Renderer, rendering: Rendering) -> Rendering:
    """Take back the charts that only failed `expect` or `forbid`: the rules may well find the cause."""
    releases, more = renderer.repository.releases, []
    for name in sorted(releases.keys() - {each.name for each in rendering.components}):
        if releases[name].options.expect or releases[name].options.forbid:
            with contextlib.suppress(TalosmithError):  # already a finding
                more.append(renderer.again(name, rendering, renderer.secrets))
    options = {each.name: releases[each.name].options for each in more}
    components = add_namespaces([*rendering.components, *more], options, lambda error: None)
    return replace(rendering, components=components, before_namespaces=rendering.before_namespaces + more)


def _chart_use(renderer: Renderer, component: Component) -> ChartUse:
    assert component.chart
    release = renderer.repository.releases[component.name]
    values, _ = split_values(renderer.secrets.open(release.file), component.file)
    return ChartUse(
        title=str(release.ref),
        chart=component.chart.archive,
        release=release.name,
        namespace=release.options.namespace,
        kubernetes=renderer.repository.kubernetes,
        api_versions=release.options.api_versions,
        layers=(Values(values.value, component.file, values.line),) if values else (),
        file=component.file,
    )


def _distinct(findings: Sequence[Finding], files: Sequence[File]) -> list[Finding]:
    """In order, and without a render's complaint about a file that `sops-config` has explained."""
    explained = {each.file for each in findings if each.rule == "sops-config" and each.severity == "error"}
    explained &= {each.path for each in files if stops_render(each)}
    kept = (e for e in dict.fromkeys(findings) if not (e.rule == "invalid-input" and e.file in explained))
    return sorted(
        kept, key=lambda each: (each.file or "", each.line or 0, each.rule, str(each.object), each.message)
    )


def _report(run: _Run, scope: str) -> Report:
    findings = kept = run.findings
    with contextlib.suppress(InputError):  # already a finding
        cluster_file = read_cluster_file(run.root)
        kept = [each for each in findings if not exemptions.is_exempt(each, cluster_file)]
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
