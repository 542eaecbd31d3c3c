"""`add`: a chart, a preset or a secret. The repository changes at the very end, or not at all."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from talosmith.jobs.add import bootstrap, deploy, install
from talosmith.jobs.add.draft import Draft
from talosmith.jobs.add.presets import all_presets
from talosmith.jobs.add.secrets import parse_key
from talosmith.model.charts import ChartRef
from talosmith.model.errors import DownloadError, TalosmithError, did_you_mean
from talosmith.model.findings import Finding
from talosmith.pipeline.deploy.apps import DEPLOY
from talosmith.programs import helm
from talosmith.programs.sources import Sources
from talosmith.repo.layout import BOOTSTRAP, find_root

_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,51}[a-z0-9])?")
_NAMESPACE = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


class User(Protocol):
    def secrets(self, questions: Sequence[str]) -> list[str]:
        """One answer each. It is asked once at most."""

    def agrees(self, question: str) -> bool: ...


@dataclass(frozen=True, kw_only=True)
class Request:
    name: str
    repository: str | None = None
    chart: str | None = None
    version: str | None = None
    namespace: str | None = None
    layer: str | None = None
    secrets: Sequence[str] = ()


@dataclass(frozen=True)
class Added:
    what: list[str]
    files: list[tuple[str, str]]
    """What was done to each, and its path."""
    notes: list[Finding]


def add(start: Path, sources: Sources, request: Request, user: User) -> Added:
    _check(request)
    draft = Draft(find_root(start))
    layer = _layer_of(draft, request)
    if layer and not (request.secrets and _is_the_same(draft, request, layer)):
        raise TalosmithError(
            f"{layer}/ already has {request.name}",
            fix=f"choose another name; `talosmith add {request.name} --secret KEY.PATH` adds a secret to it",
        )
    if layer:
        what = _add_secrets(draft, request, layer, user)
    elif request.repository is None:
        what = _add_preset(draft, request, user)
    else:
        layer = request.layer or BOOTSTRAP
        what = [_add_chart(draft, sources, request, layer), *_add_secrets(draft, request, layer, user)]
    return Added(what, draft.save(), draft.notes)


def _check(request: Request) -> None:
    if not _NAME.fullmatch(request.name):
        raise TalosmithError(
            f"{request.name!r} cannot be the name of a release",
            fix="use at most 53 lower-case letters, digits and `-`; --chart gives the chart's own name",
        )
    if request.namespace is not None and not _NAMESPACE.fullmatch(request.namespace):
        raise TalosmithError(
            f"{request.namespace!r} cannot be the name of a namespace",
            fix="use at most 63 lower-case letters, digits and `-`",
        )
    if re.search(r"[^!-~]|[?#]", request.repository or ""):  # not quoted: a query may be a credential
        raise TalosmithError("--repo is not a plain address", fix="leave out any space, `?` or `#`")
    paths = [parse_key(each) for each in request.secrets]
    if any(a[: len(b)] == b for i, a in enumerate(paths) for j, b in enumerate(paths) if i != j):
        raise TalosmithError(
            "one --secret is the same as another, or lies below it", fix="name each value once"
        )


def _layer_of(draft: Draft, request: Request) -> str | None:
    """Where something of that name is already."""
    found = [BOOTSTRAP] * bool(bootstrap.values_file(draft, request.name))
    found += [DEPLOY] * draft.exists(f"{DEPLOY}/{request.name}")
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
        if release
        else (None,) * 4
    )
    return request.layer in (None, layer) and all(a in (None, b) for a, b in zip(given, have, strict=True))


def _add_chart(draft: Draft, sources: Sources, request: Request, layer: str) -> str:
    ref = _find_chart(draft, sources, request)
    options = draft.repository().cluster.charts.get(request.name)
    namespace = request.namespace or (options.namespace if options else request.name)
    if layer == DEPLOY:
        deploy.add_app(draft, request.name, ref, namespace)
        _warn_without(draft, "argocd", f"nothing applies {DEPLOY}/")
    else:
        bootstrap.add_chart(draft, request.name, ref, namespace)
    return f"{request.name}: the chart {ref}, in the namespace {namespace}"


def _find_chart(draft: Draft, sources: Sources, request: Request) -> ChartRef:
    address, name = (
        str(request.repository).rstrip("/").removesuffix("/index.yaml"),
        request.chart or request.name,
    )
    ChartRef(address, name, request.version or "0.0.0")  # refuses what could act as an option or a path
    # A chart's page usually gives its OCI address with the name at the end.
    whole = address.startswith("oci://") and address.endswith(f"/{name}") and address.count("/") > 2
    places = [address.removesuffix(f"/{name}"), address] if whole else [address]
    if sources.offline and not request.version:
        raise TalosmithError("--offline cannot find the newest version", fix="give --version")
    errors = []
    for place in places:
        try:
            return sources.chart(
                ChartRef(place, name, request.version or helm.newest_version(place, name))
            ).ref
        except DownloadError as error:
            errors.append(error)
    if not sources.offline:
        errors[0].fix = f"{errors[0].fix}; with --version and --offline, the pin is written unchecked"
        raise errors[0]
    draft.note("warning", f"the pin is unchecked: {errors[0].message}")
    return ChartRef(places[0], name, str(request.version))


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
        file = bootstrap.open_values(draft, str(bootstrap.values_file(draft, request.name)))
        paths = [parse_key(each) for each in request.secrets]
        for path in paths:
            file.check(path)
        file.save(dict(zip(paths, user.secrets(request.secrets), strict=True)))
    return [f"{request.name}: the secret {each}" for each in request.secrets]


def _add_preset(draft: Draft, request: Request, user: User) -> list[str]:
    preset = all_presets().get(request.name)
    if preset is None:
        hint = did_you_mean(request.name, [*all_presets(), *draft.repository().layout.values])
        raise TalosmithError(
            f"there is no preset named {request.name!r}",
            fix=hint or "give the chart's repository with --repo, or see `talosmith add --list`",
        )
    if (
        request.chart
        or request.version
        or request.namespace
        or request.secrets
        or request.layer not in (None, preset.layer)
    ):
        raise TalosmithError(
            f"the preset {preset.name} comes as it was tested, and takes no option but --yes",
            fix="add it as it is and then change it, or give --repo to start from the chart's own defaults",
        )
    if install.is_there(draft, preset):
        raise TalosmithError(
            f"the repository already has {preset.name}, under another name",
            fix="for a second one, give --repo",
        )
    needs = install.missing_needs(draft, preset)
    names = ", ".join(each.name for each in needs)
    if needs and not user.agrees(f"{preset.name} needs {names}"):
        draft.note("warning", f"{preset.name} will not work without {names}, or something in their place")
        needs = []
    chosen = [*needs, preset]
    questions = [f"{each.name}: {question}" for each in chosen for question in each.asks.values()]
    answers = iter(user.secrets(questions) if questions else ())
    for each in chosen:
        install.install(draft, each, {placeholder: next(answers) for placeholder in each.asks})
    return [
        f"{each.name}: the chart {each.ref}" if each.ref else f"{each.name}: {each.summary}"
        for each in chosen
    ]


def _warn_without(draft: Draft, preset: str, effect: str) -> None:
    if not install.is_there(draft, all_presets()[preset]):
        draft.note("warning", f"the repository has no {preset}, so {effect}", f"talosmith add {preset}")
