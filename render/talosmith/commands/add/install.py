"""Writing one preset's files."""

import re
from collections.abc import Mapping
from typing import Any

from talosmith.commands.add import api_access, bootstrap, deploy, existing, reference
from talosmith.commands.add.chart import NewChart
from talosmith.commands.add.draft import Draft
from talosmith.commands.add.presets import Preset
from talosmith.commands.add.secrets import create_encrypted
from talosmith.model import yaml
from talosmith.programs import age, git, helm
from talosmith.repo import edits
from talosmith.repo.files import SourceFile, top_folder
from talosmith.snapshot.argo.apps import DEPLOY
from talosmith.writing.scaffold import DEFAULT_REPOSITORY, fill_in, place_in

_POD_SECURITY = "pod-security.kubernetes.io"


def install(draft: Draft, preset: Preset, answers: Mapping[str, str]) -> None:
    """`answers` are by placeholder."""
    repository = _github_repository(draft) or DEFAULT_REPOSITORY
    variables: dict[str, Any] = {
        "name": draft.repository().cluster.name,
        "preset": preset.name,
        "talos": f"v{draft.repository().talos}",
        "repository": repository,
        "place": place_in(repository, draft.root),
        "htpasswd": helm.htpasswd,
    }
    if preset.cluster_key:
        key = age.generate()
        variables["cluster_key"] = key.secret
        reference.trust_cluster_key(draft, key.recipient)

    def filled(template: str) -> str:
        # Answers go in last and in one pass, so that nothing in one is ever taken for a template.
        text = fill_in(template, f"the preset {preset.name}", variables)
        text = re.sub(r"^ *# REPLACE .*sops edit .*\n", "", text, flags=re.MULTILINE)
        return re.sub(r"REPLACE-WITH-[A-Z-]+", lambda found: edits.scalar(answers[found[0]]), text)

    declared = preset.namespace and existing.has_namespace(draft, preset.namespace)
    for path, template in preset.templates.items():
        text = filled(template)
        if path.startswith(f"{DEPLOY}/"):
            text = text.replace("  namespace: argocd\n", f"  namespace: {existing.argo_namespace(draft)}\n")
        if declared and path.endswith("/kustomization.yaml"):
            text = text.replace("  - namespace.yaml\n", "")
        if SourceFile(path, "").is_sops:
            create_encrypted(draft, path, text, preset.encrypt or deploy.SECRET_KEYS)
        elif not (declared and path.endswith("/namespace.yaml")):
            draft.create(path, text)
    entry = ("charts", preset.name)
    reference.copy_entries(draft, preset.cluster, (*entry, "namespaceLabels") if preset.shared else ())
    if preset.moved and preset.cluster:
        draft.configure((*entry, "namespace"), preset.namespace)
    reference.copy_patch(draft, preset.name, preset.talos)
    if preset.talos_roles:
        api_access.allow(draft, preset.name, str(preset.namespace), preset.talos_roles)
    if preset.chart:
        _own_chart(draft, preset, filled(preset.values), filled(preset.secrets), filled(preset.manifests))
    if preset.note:
        draft.note("note", f"{preset.name}: {preset.note.strip()}")


def _own_chart(draft: Draft, preset: Preset, values: str, secrets: str, manifests: str) -> None:
    assert preset.ref and preset.namespace
    name = preset.name
    # Talos warns at `restricted`, which would be noise in a namespace that is allowed more.
    modes = ("enforce",) if preset.pod_security == "restricted" else ("enforce", "audit", "warn")
    labels = {f"{_POD_SECURITY}/{mode}": str(preset.pod_security) for mode in modes}
    chart = NewChart(name, preset.ref, preset.namespace, values, {} if preset.shared else labels)
    if preset.makes:
        draft.merge(("check", "secrets"), [f"Secret/{preset.namespace}/{each}" for each in preset.makes])
    if preset.layer != DEPLOY:
        bootstrap.add_chart(draft, chart, preset.encrypt)
        return
    deploy.add_app(draft, chart)
    if secrets:
        deploy.add_sops_secret(draft, name, yaml.load(secrets, name, yaml.Reader.STRICT))
    if manifests:
        deploy.add_manifest(draft, name, "resources.yaml", manifests)


def _github_repository(draft: Draft) -> str | None:
    found = re.search(
        r"github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", git.origin(top_folder(draft.root)) or ""
    )
    return found[1] if found else None
