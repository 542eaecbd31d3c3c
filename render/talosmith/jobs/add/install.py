"""Adding presets: which ones, in what order, and each one's files."""

import re
from collections.abc import Mapping
from typing import Any

from talosmith.jobs.add import bootstrap, deploy, reference
from talosmith.jobs.add.draft import Draft
from talosmith.jobs.add.presets import Preset, all_presets
from talosmith.jobs.add.secrets import create_encrypted
from talosmith.jobs.init import DEFAULT_REPOSITORY, fill_in
from talosmith.model import yaml
from talosmith.model.objects import BUILT_IN_NAMESPACES
from talosmith.pipeline.deploy.apps import DEPLOY
from talosmith.programs import age, git, helm
from talosmith.repo import edits
from talosmith.repo.files import SourceFile

_POD_SECURITY = "pod-security.kubernetes.io"


def is_there(draft: Draft, preset: Preset) -> bool:
    """Under its own name, or as the same chart under another."""
    if preset.name in draft.repository().layout.values or draft.exists(f"{DEPLOY}/{preset.name}"):
        return True
    if preset.ref:
        return preset.ref.name in deploy.charts_in_use(draft)
    return bool(preset.cluster) and all(reference.has_entry(draft, each) for each in preset.cluster)


def missing_needs(draft: Draft, preset: Preset) -> list[Preset]:
    """Each one after those that it needs."""
    found: dict[str, Preset] = {}
    for need in (all_presets()[name] for name in preset.needs):
        if not is_there(draft, need):
            found |= {each.name: each for each in (*missing_needs(draft, need), need)}
    return list(found.values())


def install(draft: Draft, preset: Preset, answers: Mapping[str, str]) -> None:
    """`answers` are by placeholder."""
    variables: dict[str, Any] = {
        "name": draft.repository().cluster.name,
        "repository": _github_repository(draft) or DEFAULT_REPOSITORY,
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

    for path, template in preset.templates.items():
        text = filled(template)
        if path.startswith(f"{DEPLOY}/"):
            text = text.replace("  namespace: argocd\n", f"  namespace: {deploy.argo_namespace(draft)}\n")
        if SourceFile(path, "").is_sops:
            create_encrypted(draft, path, text, preset.encrypt or deploy.SECRET_KEYS)
        elif not (path.endswith("/namespace.yaml") and deploy.has_namespace(draft, path.split("/")[1])):
            draft.create(path, text)
        elif f"{path.rpartition('/')[0]}/kustomization.yaml" in preset.templates:
            listing = f"{path.rpartition('/')[0]}/kustomization.yaml"
            draft.replace(listing, draft.read(listing).replace("  - namespace.yaml\n", ""))
    reference.copy_entries(draft, preset.cluster)
    reference.copy_patch(draft, preset.name, preset.talos)
    if preset.chart:
        _own_chart(draft, preset, filled(preset.values), filled(preset.secrets), filled(preset.manifests))
    if preset.note:
        draft.note("note", f"{preset.name}: {preset.note.strip()}")


def _own_chart(draft: Draft, preset: Preset, values: str, secrets: str, manifests: str) -> None:
    assert preset.ref
    name, namespace = preset.name, preset.namespace or preset.name
    # Talos warns at `restricted`, which would be noise in a namespace that is allowed more.
    modes = ("enforce",) if preset.pod_security == "restricted" else ("enforce", "audit", "warn")
    labels = {f"{_POD_SECURITY}/{mode}": str(preset.pod_security) for mode in modes}
    labels = {} if namespace in BUILT_IN_NAMESPACES else labels
    if preset.layer != DEPLOY:
        bootstrap.add_chart(
            draft, name, preset.ref, namespace, values=values, labels=labels, secret_keys=preset.encrypt
        )
        return
    deploy.add_app(draft, name, preset.ref, namespace, values=values, labels=labels)
    if secrets:
        deploy.add_sops_secret(draft, name, yaml.load(secrets, name, yaml.Reader.STRICT))
    if manifests:
        draft.create(f"{DEPLOY}/{name}/resources.yaml", manifests)


def _github_repository(draft: Draft) -> str | None:
    found = re.search(r"github\.com[:/]([\w.-]+/[\w.-]+?)(\.git)?/?$", git.origin(draft.root) or "")
    return found[1] if found else None
