"""Choosing the presets that a request needs, in order, and applying its options to the one that it names."""

from talosmith.commands.add import existing, reference
from talosmith.commands.add.chart import find_chart
from talosmith.commands.add.draft import Draft
from talosmith.commands.add.install import install
from talosmith.commands.add.presets import Preset, all_presets
from talosmith.commands.add.request import Request, User
from talosmith.model.errors import TalosmithError, did_you_mean
from talosmith.model.objects import BUILT_IN_NAMESPACES
from talosmith.programs.sources import Sources
from talosmith.snapshot.argo.apps import DEPLOY


def add_preset(draft: Draft, sources: Sources, request: Request, user: User) -> list[str]:
    preset = _named(draft, request)
    if request.version is not None:
        preset = _at_version(draft, sources, preset, request.version)
    if request.namespace and request.namespace != preset.namespace:
        preset = _in_namespace(draft, preset, request.namespace)
    needs = missing_needs(draft, preset)
    names = ", ".join(each.name for each in needs)
    if needs and not user.agrees(f"{preset.name} needs {names}"):
        draft.note("warning", f"{preset.name} will not work without {names}, or something in their place")
        needs = []
    chosen = [*needs, preset]
    questions = [f"{each.name}: {question}" for each in chosen for question in each.asks.values()]
    answers = iter(user.secrets(questions) if questions else ())
    for each in chosen:
        install(draft, each, {placeholder: next(answers) for placeholder in each.asks})
    return [f"{each.name}: {f'the chart {each.ref}' if each.ref else each.summary}" for each in chosen]


def is_there(draft: Draft, preset: Preset) -> bool:
    """Under its own name, or as the same chart under another."""
    if preset.name in draft.repository().layout.values or existing.has_app(draft, preset.name):
        return True
    if preset.ref:
        return preset.ref.name in existing.charts_in_use(draft)
    if draft.exists(f"{DEPLOY}/{preset.name}"):
        return True
    return bool(preset.cluster) and all(reference.has_entry(draft, each) for each in preset.cluster)


def missing_needs(draft: Draft, preset: Preset) -> list[Preset]:
    """Each one after those that it needs."""
    found: dict[str, Preset] = {}
    for need in (all_presets()[name] for name in preset.needs):
        if not is_there(draft, need):
            found |= {each.name: each for each in (*missing_needs(draft, need), need)}
    return list(found.values())


def _named(draft: Draft, request: Request) -> Preset:
    name = request.name
    preset = all_presets().get(name)
    if preset is None:
        raise TalosmithError(
            f"{name!r} is neither a preset nor a chart or app of this repository",
            fix=did_you_mean(name, [*all_presets(), *draft.repository().layout.values])
            or "give the chart's repository with --repo, or see `talosmith add --list`",
        )
    if request.secrets:
        raise TalosmithError(
            f"the preset {name} asks for its own secrets",
            fix=f"run `talosmith add {name}` first, and then this again",
        )
    if request.chart or request.layer not in (None, preset.layer):
        raise TalosmithError(
            f"the preset {name} has its own chart, and belongs in {preset.layer}/",
            fix="leave out --chart and --to, or give --repo to start from a chart's own defaults",
        )
    if is_there(draft, preset):
        raise TalosmithError(
            f"the repository already has {name}, under another name", fix="for a second one, give --repo"
        )
    return preset


def _at_version(draft: Draft, sources: Sources, preset: Preset, version: str) -> Preset:
    tested = preset.ref
    if tested is None:
        raise TalosmithError(f"the preset {preset.name} has no chart", fix="leave out --version")
    if version in tested.spellings:
        return preset
    ref = find_chart(draft, sources, tested.repository, tested.name, version)
    draft.note("warning", f"the values of the preset {preset.name} were tested with {tested.version} only")
    return preset.at_version(ref.version)


def _in_namespace(draft: Draft, preset: Preset, namespace: str) -> Preset:
    if not preset.namespace:
        raise TalosmithError(f"the preset {preset.name} has no namespace", fix="leave out --namespace")
    if preset.fixed_namespace:
        raise TalosmithError(
            f"other files depend on {preset.name} being in the namespace {preset.namespace}",
            fix="leave out --namespace, or give --repo to start from a chart's own defaults",
        )
    # The preset's Pod Security level could shut out the Pods that are there, or let others in.
    shared = existing.has_namespace(draft, namespace)
    if shared and namespace not in BUILT_IN_NAMESPACES:
        draft.note("note", f"the namespace {namespace} is declared already, and keeps its Pod Security level")
    return preset.in_namespace(namespace, shared=shared)
