"""`init --from-config`: the files that a repository lacks, derived from a running cluster's config.

Everything is tried in memory, so a failure writes nothing.
"""

from pathlib import Path
from typing import Any

from talosmith.jobs import init
from talosmith.jobs.adopt import manifests, patch, talos
from talosmith.jobs.adopt.differences import differences
from talosmith.jobs.adopt.plan import Plan
from talosmith.jobs.adopt.running import Running
from talosmith.model import yaml
from talosmith.model.encrypted import EncryptedValue
from talosmith.model.errors import TalosmithError
from talosmith.model.findings import Finding, Report, Section, count
from talosmith.pipeline.encrypt import encrypt
from talosmith.pipeline.renderer import Renderer
from talosmith.pipeline.secrets import Decrypted
from talosmith.programs.sources import Sources
from talosmith.repo import creation_rules
from talosmith.repo.creation_rules import RULES_FILE
from talosmith.repo.files import SourceFile, read_file
from talosmith.repo.layout import BOOTSTRAP, BUNDLE_FILE, CA_FILE, CLUSTER_FILES, file_names
from talosmith.repo.repository import Repository

_RULES = """\
# The first rule that matches wins. After changing a recipient, run `sops updatekeys FILE`.
creation_rules:
  - path_regex: (^|/)bootstrap/talos-secrets\\.sops\\.ya?ml$
    age: {age}
  - path_regex: (^|/)bootstrap/[^/]+\\.sops\\.ya?ml$
    encrypted_regex: {regex}
    mac_only_encrypted: true
    age: {age}

stores:
  yaml:
    indent: 2
"""


class _Secrets(Decrypted):
    """What was just encrypted needs no key: the user may have given only its recipient."""

    def __init__(self) -> None:
        super().__init__()
        self.clear: dict[str, str] = {}

    def _reveal(
        self, file: SourceFile, on_disk: list[yaml.Document], secrets: list[EncryptedValue]
    ) -> list[tuple[Any, str]]:
        if file.path not in self.clear:
            return super()._reveal(file, on_disk, secrets)
        return [(each.value, each.text) for each in yaml.load_documents(self.clear[file.path], file.path)]


def adopt(
    root: Path,
    running: Running,
    sources: Sources,
    *,
    recipient: str | None = None,
    key_file: Path | None = None,
) -> tuple[init.Created, Report]:
    init.check_recipient(recipient)
    if root.exists() and not root.is_dir():
        raise TalosmithError(
            f"{root} is not a folder", fix="give the folder that holds, or will hold, bootstrap/"
        )
    plan = Plan(root.resolve())
    plan.cluster = None if any(map(plan.has, CLUSTER_FILES)) else {}
    secrets = _Secrets()

    def renderer(repository: Repository) -> Renderer:
        made = Renderer(repository, sources, keyless=False)
        made.secrets = secrets
        return made

    unpatched = talos.start(plan, running)
    if plan.cluster is not None:
        manifests.describe_components(plan, running, renderer(plan.repository()))
    if plan.cluster is not None or unpatched:
        base = talos.fit_base(plan, running, sources, secrets)
        if plan.cluster is not None:
            manifests.describe_urls(plan, running, renderer(plan.repository()), base)
        kept = manifests.leftovers(plan, running, renderer(plan.repository()), base, keep=unpatched)
        if unpatched:
            talos.derive_patch(plan, running, base, kept)
    files, key = _encrypted(plan, running, secrets, recipient, key_file)
    found = differences(renderer(Repository.planned(plan.root, files)), running)
    if Path(running.label).is_file() and Path(running.label).resolve().is_relative_to(plan.root):
        plan.note("root-keys", "warning", "it holds the root keys in clear", "never commit it", running.label)
    return init.create(plan.root, files, key), _report(running, [*plan.notes, *found])


def enclosing_root(start: Path) -> Path:
    """The folder that holds bootstrap/, looking no higher than the top of a git repository."""
    start = start.resolve()
    for folder in (start, *start.parents) if start.exists() else ():
        if any((folder / name).is_file() for name in CLUSTER_FILES):
            return folder
        if (folder / BOOTSTRAP).is_dir() and (folder == start or start.is_relative_to(folder / BOOTSTRAP)):
            return folder
        if (folder / ".git").exists():
            break
    return start


def _encrypted(
    plan: Plan, running: Running, secrets: _Secrets, recipient: str | None, key_file: Path | None
) -> tuple[dict[str, str], init.NewKey | None]:
    """The files as they are written, and the key if one has to be made."""
    files = plan.files()
    secret: dict[str, list[str] | None] = {}
    for layer, documents in plan.patches.items():
        if keys := patch.secret_keys(documents):
            path = f"{BOOTSTRAP}/{layer}.sops.yaml"
            secrets.clear[path], secret[path] = files.pop(f"{BOOTSTRAP}/{layer}.yaml"), keys
    if plan.patches:
        plan.note("derived", "note", "secrets are told by name and look: read the patches before you commit")
    if not plan.existing("talos-secrets"):
        secrets.clear[BUNDLE_FILE], secret[BUNDLE_FILE] = running.bundle, None
    if not plan.has(CA_FILE):
        files[CA_FILE] = init.ca_certificate(running.bundle)
    if not secret:
        return files, None
    key = None
    if plan.has(RULES_FILE):
        rules = read_file(plan.root, RULES_FILE).text
        for path, names in secret.items():
            rule = creation_rules.require_rule(rules, path)[1]
            _warn_of_narrow_rule(plan, path, rule.get("encrypted_regex"), names)
            named = creation_rules.age_recipients(rule)
            if key_file or not named >= set(filter(None, (recipient or "").split(","))):
                raise TalosmithError(
                    f"it already says to whom {path} is encrypted",
                    file=RULES_FILE,
                    fix="leave out --age and --key-file, or change the rule",
                )
    else:
        if not recipient and any(SourceFile(name, "").is_sops for name in file_names(plan.root)):
            raise TalosmithError(
                f"{BOOTSTRAP}/ has encrypted files, but no {RULES_FILE} beside it says to whom",
                fix="pass your recipient with --age",
            )
        key = None if recipient else init.new_key(plan.root, plan.repository().cluster.name, key_file)
        regex = creation_rules.covering(
            "^(data|stringData)$", (name for k in secret.values() for name in k or ())
        )
        rules = _RULES.format(age=key.key.recipient if key else recipient, regex=yaml.dump([regex])[2:-1])
        files[RULES_FILE] = rules
    return files | {
        path: encrypt(secrets.clear[path], path, rules, keys) for path, keys in secret.items()
    }, key


def _warn_of_narrow_rule(plan: Plan, path: str, regex: str | None, keys: list[str] | None) -> None:
    if regex and (keys is None or creation_rules.covering(regex, keys) != regex):
        fix = (
            "give it a rule with no `encrypted_regex`"
            if keys is None
            else f"add these to its `encrypted_regex`: {', '.join(keys)}"
        )
        plan.note(
            "narrow-rule",
            "warning",
            f"encrypting {path} afresh by its rule would leave secrets in clear",
            fix,
            RULES_FILE,
        )


def _report(running: Running, findings: list[Finding]) -> Report:
    different = tuple(each for each in findings if each.severity == "error")
    return Report(
        title="talosmith init",
        summary=f"{count(len(different), 'difference')} from {running.label}: resolve before you roll out"
        if different
        else f"no difference from {running.label} remains",
        sections=(
            Section(findings=tuple(each for each in findings if each.severity != "error")),
            Section(title=f"From {running.label} to the render", findings=different),
        ),
    )
