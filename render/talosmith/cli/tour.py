"""`demo`: four scenes in a small repository. Each talosmith command that it shows is really run."""

import contextlib
import io
import os
import secrets
import shlex
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from talosmith.cli import build_parser, console
from talosmith.commands.rehearse.talos import first_boot
from talosmith.model import progress, yaml
from talosmith.model.errors import ProgramError, TalosmithError
from talosmith.model.objects import KubeObject
from talosmith.model.versions import Version, spell
from talosmith.programs import age, catalog, git, helm, process, sandbox, sops
from talosmith.programs.sources import VENDOR_VARIABLE, Sources
from talosmith.repo.repository import Repository
from talosmith.report.highlight import diff_line
from talosmith.report.style import BOLD, CYAN
from talosmith.snapshot.snapshot import Snapshot
from talosmith.snapshot.stamps import digests, node_stamp
from talosmith.talos.config import STAMP
from talosmith.talos.stamps import CONFIG_MAP
from talosmith.talos.versions import newest_shape
from talosmith.writing import scaffold
from talosmith.writing.create import refuse_existing

REPOSITORY, CHARTS, KEY = "cluster", "charts", "age-key.txt"
"""What a demo's folder holds."""

_DATA = Path(__file__).parent.parent / "demo"
_VALUES, _APP = "bootstrap/greeter-values.sops.yaml", "deploy/shop/shop.yaml"
_TALOS = Version(1, 12, 0)
_PINNED, _NEWER = "1.0.0", "1.1.0"


def give(folder: Path, *, keep_key: bool) -> None:
    """Without `keep_key`, the age key is only ever in memory."""
    for program in ("helm", "sops", "talosctl"):
        catalog.require(program)
    refuse_existing(folder, [REPOSITORY, CHARTS, KEY])
    users_keys = dict.fromkeys(name for name in os.environ if name.startswith("SOPS_"))
    with _environment(users_keys | {VENDOR_VARIABLE: str(folder / CHARTS)}):
        key = age.generate()
        _set_up(folder, key, keep_key)
        with contextlib.chdir(folder / REPOSITORY):
            _render(key)
            _review()
            _find_mistakes()
            _forget_a_roll_out()


@progress.task("making the demo's repository")
def _set_up(folder: Path, key: age.AgeKey, keep_key: bool) -> None:
    found = process.version_of("talosctl")
    variables = {
        "recipient": key.recipient,
        "config_version": spell(newest_shape(_TALOS, found or _TALOS)),
    }
    files = scaffold.new_repository(scaffold.read_templates(_DATA / "repository"), variables)
    scaffold.create(folder / REPOSITORY, files, scaffold.NewKey(key, folder / KEY) if keep_key else None)
    process.parallel(
        lambda version: helm.package(_DATA / "chart", version, folder / CHARTS), (_PINNED, _NEWER)
    )
    if catalog.find("git"):
        git.commit_all(folder / REPOSITORY, "Start the demo")


def _render(key: age.AgeKey) -> None:
    _scene("1. Render")
    _tell("A chart is one file in bootstrap/: its version, then its values. Only the password is encrypted.")
    _prompt(f"head -4 {_VALUES} | cut -c-78")
    console.result("\n".join(line[:78] for line in Path(_VALUES).read_text("utf-8").split("\n")[:4]))
    _tell(
        "With the age key, talosmith decrypts it and inlines the chart into a machine config, which is then "
        "validated by talosctl. The config holds the cluster's root keys, so we only count its lines."
    )
    _prompt("talosmith render - | wc -l")
    with _environment({"SOPS_AGE_KEY": key.secret}), contextlib.redirect_stdout(io.StringIO()) as config:
        _run("render -", expected=0)
    console.result(str(config.getvalue().count("\n")))


def _review() -> None:
    _scene("2. Review a change")
    if not _can_show("git"):
        return
    _tell(
        "From here on there is no age key, as in CI. A pull request bumps the chart, which Talos applies. "
        "It also renames a volume in an app, which Argo CD applies."
    )
    with (
        _edited(_VALUES, f"version: {_PINNED}", f"version: {_NEWER}"),
        _edited(_APP, "orders", "shop-orders"),
    ):
        _show("diff", expected=1)


def _find_mistakes() -> None:
    _scene("3. Find mistakes")
    _tell("Another pull request has two mistakes, which would otherwise show only in the cluster.")
    with (
        _edited(_VALUES, "greeting:", "greting:"),
        _edited(_APP, "envFrom: []", "envFrom: [secretRef: {name: greeter}]"),
    ):
        _show("check", expected=1)


def _forget_a_roll_out() -> None:
    _scene("4. See a forgotten roll-out")
    if not _can_show("kube-apiserver", "etcd", "kubectl", "git"):
        return
    with sandbox.api_server() as server, _environment({"KUBECONFIG": str(_write_kubeconfig(server))}):
        _load_as_talos_would(server)
        _tell("A temporary API server plays the cluster. It has what Talos would have applied from git.")
        _show("drift", expected=0)
        _change_the_password()
        _tell(
            "Somebody changes the encrypted password and merges that, but nobody runs `talosmith apply`. "
            "talosmith cannot decrypt the password, and it does not read the cluster's Secrets."
        )
        _show("drift", expected=1)


def _write_kubeconfig(server: sandbox.Sandbox) -> Path:
    """In the server's own folder, which already has the token and is deleted with the server."""
    cluster = {"server": server.url, "certificate-authority": "ca.crt"}
    config = {
        "clusters": [{"name": "demo", "cluster": cluster}],
        "users": [{"name": "demo", "user": {"token": server.token}}],
        "contexts": [{"name": "demo", "context": {"cluster": "demo", "user": "demo"}}],
        "current-context": "demo",
    }
    path = server.folder / "kubeconfig"
    path.write_text(yaml.dump(config), "utf-8")
    return path


def _load_as_talos_would(server: sandbox.Sandbox) -> None:
    """With the stamps, which a control plane gets from its machine config."""
    repository = Repository.open(Path())
    objects = [each.object for each in Snapshot(repository, Sources(offline=True)).applied()]
    stamped = [{**CONFIG_MAP, "data": digests(repository)}]
    for node in repository.cluster.nodes:
        metadata = {"name": node.name, "annotations": {STAMP: node_stamp(repository, node)}}
        stamped.append({"apiVersion": "v1", "kind": "Node", "metadata": metadata})
    objects += (KubeObject(body, repository.cluster_file.path) for body in stamped)
    first_boot(server.api, objects, repository.talos)


def _change_the_password() -> None:
    """Encrypting takes only the public key."""
    path = Path(_VALUES)
    public = path.read_text("utf-8").partition("password:")[0]
    path.write_text(sops.encrypt(f"{public}password: {secrets.token_hex()}\n", _VALUES, Path()), "utf-8")
    git.commit_all(Path(), "Change the password")


def _can_show(*programs: str) -> bool:
    try:
        for name in programs:
            catalog.require(name)
    except ProgramError as error:
        _tell(f"This scene is skipped, because {error.message}. To get it, {error.fix}.")
        return False
    return True


@contextlib.contextmanager
def _edited(file: str, old: str, new: str) -> Iterator[None]:
    """Shows the lines that change, and undoes the edit after the block."""
    path, style = Path(file), console.style_of(sys.stdout)
    text = path.read_text("utf-8")
    lines = [style.paint(file, BOLD)]
    for line in (line.strip() for line in text.split("\n") if old in line):
        lines += (diff_line(f"- {line}", style), diff_line(f"+ {line.replace(old, new)}", style))
    console.styled("\n".join(f"    {line}" for line in lines))
    path.write_text(text.replace(old, new), "utf-8")
    try:
        yield
    finally:
        path.write_text(text, "utf-8")


def _scene(title: str) -> None:
    console.styled("\n" + console.style_of(sys.stdout).paint(f"## {title}", BOLD, CYAN))


def _tell(text: str) -> None:
    style = console.style_of(sys.stdout)
    lines = replace(style, width=min(style.width or 100, 100) - 2).wrap(text, 0).split("\n")
    console.styled("\n" + "\n".join(style.paint(f"# {line}", CYAN) for line in lines))


def _prompt(command: str) -> None:
    console.styled(console.style_of(sys.stdout).paint(f"$ {command}", BOLD))


def _show(command: str, *, expected: int) -> None:
    _prompt(f"talosmith {command}")
    _run(command, expected=expected)


def _run(command: str, *, expected: int) -> None:
    words = shlex.split(command)
    args = build_parser(words[:1]).parse_args(["--offline", *words])
    if (code := args.run(args)) != expected:
        raise TalosmithError(
            f"the demo expected exit code {expected} from `talosmith {command}`, but got {code}",
            fix="see the output above, and check the programs' versions with `talosmith tools`",
        )


@contextlib.contextmanager
def _environment(variables: Mapping[str, str | None]) -> Iterator[None]:
    """None removes a variable."""
    before = dict(os.environ)
    for name, value in variables.items():
        if value is None:
            del os.environ[name]
        else:
            os.environ[name] = value
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)
