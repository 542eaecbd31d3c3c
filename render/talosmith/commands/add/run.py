"""The steps of adding. The repository changes at the very end, or not at all."""

from dataclasses import dataclass
from pathlib import Path

from talosmith.commands.add import bootstrap, deploy, existing
from talosmith.commands.add.chart import NewChart, find_chart
from talosmith.commands.add.choose import add_preset, is_there
from talosmith.commands.add.draft import Draft
from talosmith.commands.add.lock import lock_additions
from talosmith.commands.add.presets import all_presets
from talosmith.commands.add.request import Request, User, check_request
from talosmith.commands.add.secrets import parse_key
from talosmith.model.charts import ChartRef
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding
from talosmith.programs.sources import Sources
from talosmith.repo.layout import BOOTSTRAP, find_root, read_lock
from talosmith.snapshot.argo.apps import DEPLOY


@dataclass(frozen=True)
class Added:
    what: list[str]
    files: list[tuple[str, str]]
    """What was done to each, and its path."""
    notes: list[Finding]


def add(start: Path, sources: Sources, request: Request, user: User) -> Added:
    check_request(request)
    draft = Draft(find_root(start))
    before, lock = draft.repository(), read_lock(draft.root)
    sources = sources.held_to(lock, fresh=lock is not None)
    layer = _layer_of(draft, request)
    if layer and not (request.secrets and _is_the_same(draft, request, layer)):
        raise TalosmithError(
            f"{layer}/ already has {request.name}",
            fix="choose another name, or edit its files; "
            f"`talosmith add {request.name} --secret KEY.PATH` adds a secret to it",
        )
    if layer:
        what = _add_secrets(draft, request, layer, user)
    elif request.repository is None:
        what = add_preset(draft, sources, request, user)
    else:
        layer = request.layer or BOOTSTRAP
        what = [_add_chart(draft, sources, request, layer), *_add_secrets(draft, request, layer, user)]
    if lock:
        lock_additions(draft, before, lock, sources)
    return Added(what, draft.save(), draft.notes)


def _layer_of(draft: Draft, request: Request) -> str | None:
    """Where something of that name is already."""
    found = [BOOTSTRAP] * bootstrap.has_chart(draft, request.name)
    preset = all_presets().get(request.name)
    adds_chart = request.repository or (preset and preset.ref and not request.secrets)
    if existing.has_app(draft, request.name) if adds_chart else draft.exists(f"{DEPLOY}/{request.name}"):
        found.append(DEPLOY)
    return request.layer if request.layer in found else next(iter(found), None)


def _is_the_same(draft: Draft, request: Request, layer: str) -> bool:
    """Whether the other options only repeat what is there."""
    given = (
        request.repository and request.repository.rstrip("/"),
        request.chart,
        request.version,
        request.namespace,
    )
    release = draft.repository().releases.get(request.name) if layer == BOOTSTRAP else None
    have = (
        (release.ref.repository, release.ref.name, release.ref.version, release.options.namespace)
        if release and isinstance(release.ref, ChartRef)
        else (None,) * 4
    )
    return request.layer in (None, layer) and all(a in (None, b) for a, b in zip(given, have, strict=True))


def _add_chart(draft: Draft, sources: Sources, request: Request, layer: str) -> str:
    ref = find_chart(draft, sources, str(request.repository), request.chart or request.name, request.version)
    options = draft.repository().cluster.charts.get(request.name)
    namespace = request.namespace or (options.namespace if options else request.name)
    if layer == DEPLOY:
        deploy.add_app(draft, NewChart(request.name, ref, namespace))
        _warn_without(draft, "argocd", f"nothing applies {DEPLOY}/")
    else:
        bootstrap.add_chart(draft, NewChart(request.name, ref, namespace))
    return f"{request.name}: the chart {ref}, in the namespace {namespace}"


def _add_secrets(draft: Draft, request: Request, layer: str, user: User) -> list[str]:
    if not request.secrets:
        return []
    if layer == DEPLOY:
        secret = deploy.AppSecret(draft, request.name, request.secrets)
        secret.save(user.secrets(request.secrets))
        message = f"Argo CD cannot decrypt values, so these are keys of the Secret {secret.name}"
        draft.note("note", message, "name that Secret in the chart's values, often as `existingSecret`")
        _warn_without(draft, "sops-secrets-operator", "nothing turns a SopsSecret into a Secret")
    else:
        file = bootstrap.open_values(draft, bootstrap.values_file(draft, request.name))
        paths = [parse_key(each) for each in request.secrets]
        for path in paths:
            file.check(path)
        file.save(dict(zip(paths, user.secrets(request.secrets), strict=True)))
    return [f"{request.name}: the secret {each}" for each in request.secrets]


def _warn_without(draft: Draft, preset: str, effect: str) -> None:
    if not is_there(draft, all_presets()[preset]):
        draft.note("warning", f"the repository has no {preset}, so {effect}", f"talosmith add {preset}")
