"""The two promises, held against each release that record.py has recorded in a folder beside this file.

1. A program that was written against a release keeps working. Additions are free; wording is not promised.
2. A repository, output folder, vendor folder and cache of a release still open, and render to the same bytes.
"""

import contextlib
import functools
import json
import re
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

import talosmith as api
from promises import observe
from support.cluster import running_cluster
from support.commands import program, talosmith

HERE = Path(__file__).parent
RELEASES = {path.parent.name: json.loads(path.read_text()) for path in sorted(HERE.glob("*/interface.json"))}
RENDER = {"command": "render", "key": True}
CHANGE = [["bootstrap/settings.yaml", "level: low", "level: high"]]

each_release = pytest.mark.parametrize("release", RELEASES)


def each_of(part, *, repeats=True):
    """Without `repeats`, an entry that a later release recorded unchanged is tested once."""
    cases = {}
    for release, interface in RELEASES.items():
        for name, entry in interface[part].items():
            cases.setdefault((repeats and release, name, json.dumps(entry)), (release, name))
    return pytest.mark.parametrize(("release", "name"), cases.values())


def unpack(release, folder):
    with tarfile.open(HERE / release / "user.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.fixture
def home(release, tmp_path):
    """The user's folders, as the release left them."""
    return unpack(release, tmp_path)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """Gives a release's cluster. It is a server of its own, since `status` counts every node."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start(release):
            cluster = stack.enter_context(running_cluster())
            observe.fill(cluster, unpack(release, tmp_path_factory.mktemp("live")))
            return cluster

        yield start


def contents(folder):
    """Without the dotfiles, whose form is talosmith's own affair."""
    return {path.name: path.read_bytes().decode() for path in folder.glob("[!.]*")}


def includes(new, old):
    """Whether JSON has all that it had. A list may have gained items, in any place."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(key in new and includes(new[key], old[key]) for key in old)
    if isinstance(old, list):
        return isinstance(new, list) and all(any(includes(item, was) for item in new) for was in old)
    return type(new) is type(old) and new == old


def test_the_first_release_is_recorded():
    assert "release-1" in RELEASES


# The user's folders


@each_of("renders")
def test_a_repository_renders_to_the_same_bytes(release, name, home):
    observe.run(home, RELEASES[release]["renders"][name], home / "new").expect(0)

    programs = f"the release ran with {', '.join(RELEASES[release]['programs'])}"
    assert contents(home / "new") == contents(home / "out" / name), programs


@each_release
def test_a_printed_config_and_the_repositorys_own_script_give_those_bytes(home):
    printed = observe.run(home, {"command": "render - --node w1", "key": True}).expect(0).out
    flags = ["--keyless", "--as=patch", "--offline", "--vendor", home / "vendor"]
    program(sys.executable, home / "cluster" / "bootstrap" / "render.py", home / "new", *flags)

    assert {"w1.yaml": printed} == contents(home / "out" / "one-node")
    assert contents(home / "new") == contents(home / "out" / "patch-keyless")


@each_release
def test_a_cache_still_gives_charts_manifests_and_programs(home, monkeypatch):
    programs = home / "cache" / "talosmith" / "tools" / "bin"
    programs.mkdir(parents=True)
    for name in ("helm", "sops", "talosctl"):
        (programs / name).symlink_to(shutil.which(name))
    vendored = (home / "vendor").rename(home / "old-vendor")
    monkeypatch.setenv("XDG_CACHE_HOME", str(home / "cache"))

    talosmith("-C", home / "cluster", "--offline", "vendor", home / "copies").expect(0)
    monkeypatch.setenv("PATH", str(home / "nothing"))
    monkeypatch.setenv("SOPS_AGE_KEY_FILE", str(home / "key.txt"))
    talosmith("-C", home / "cluster", "--offline", "render", home / "new", "--node=cp1").expect(0)

    assert contents(home / "new") == {"cp1.yaml": contents(home / "out" / "config")["cp1.yaml"]}
    for file in filter(Path.is_file, vendored.rglob("*")):
        assert (home / "copies" / file.relative_to(vendored)).read_bytes() == file.read_bytes()


@each_release
@pytest.mark.parametrize(
    ("name", "seen_by_git"), [("config", ""), ("shared", "?? notes.txt\n")], ids=["own", "shared"]
)
def test_an_output_folder_is_still_ours_but_not_the_users_files_in_it(home, name, seen_by_git):
    out = home / "out" / name
    (out / "notes.txt").write_text("mine\n")
    (out / "cp2.yaml").write_text("edited by hand\n")
    edits = [*CHANGE, ["bootstrap/cluster.yaml", "name: w1", "name: w2"]]

    observe.run(home, {"command": "render --node cp2", "key": True}, out).expect(2, "cp2.yaml")
    assert (out / "cp2.yaml").read_text() == "edited by hand\n"
    (out / "cp2.yaml").unlink()
    observe.run(home, RENDER | {"edits": edits}, out).expect(0)

    now = contents(out)
    assert sorted(now) == ["cp1.yaml", "cp2.yaml", "notes.txt", "w2.yaml"]
    assert "level: high" in now["cp1.yaml"]
    assert now["notes.txt"] == "mine\n"
    observe.git(out, "init", "-q")
    assert observe.git(out, "status", "--porcelain") == seen_by_git


@each_release
def test_credentials_are_renewed_in_their_folder(home):
    folder = home / "out" / "credentials"
    old = contents(folder)

    outcome = observe.run(home, {"command": "credentials", "key": True}, folder)

    outcome.expect(0, "export TALOSCONFIG=", "export KUBECONFIG=")
    assert {name for name, text in contents(folder).items() if text != old.get(name)} == old.keys()


# The command line


NOW_REPEATABLE = {"--from-config"}
"""Given once, each means what it did."""


def assert_same_meaning(new, old, what):
    wider = {"one": ("one or none", "any", "some"), "one or none": ("any",), "some": ("any",)}
    assert new["takes"] in (old["takes"], *wider.get(old["takes"], ())), what
    assert new["default"] == old["default"], what
    assert new["repeats"] == (old["repeats"] or what in NOW_REPEATABLE), what
    assert old["required"] or not new["required"], what
    assert not new["choices"] or set(old["choices"] or ["any text"]) <= set(new["choices"]), what


@each_of("commands")
def test_a_command_takes_what_it_took(release, name):
    old, new = RELEASES[release]["commands"][name], observe.arguments(observe.parsers()[name])

    assert old["flags"].keys() <= new["flags"].keys()
    for flag in old["flags"]:
        assert_same_meaning(new["flags"][flag], old["flags"][flag], flag)
    for place, positional in enumerate(old["positionals"]):
        assert_same_meaning(new["positionals"][place], positional, f"argument {place + 1}")
    added = [new["flags"][flag] for flag in new["flags"].keys() - old["flags"].keys()]
    assert not any(argument["required"] for argument in added + new["positionals"][len(old["positionals"]) :])
    known = {"POSITIONAL", *old["flags"]}
    assert all(pair in old["exclusive"] for pair in new["exclusive"] if known.issuperset(pair))


@each_of("commands")
def test_each_flag_still_parses(release, name):
    old, parser = RELEASES[release]["commands"][name], observe.parsers()[name]

    for flag, argument in old["flags"].items():
        if flag in ("-h", "--help") or (name, flag) == ("", "--version"):
            talosmith(*name.split(), flag).expect(0, "talosmith")
            continue
        words = [f"{other}=1" for other in old["flags"] if old["flags"][other]["required"]]
        if [flag, "POSITIONAL"] not in old["exclusive"]:
            words += [(positional["choices"] or ["1"])[0] for positional in old["positionals"]]
        for value in [None] if argument["takes"] == "nothing" else argument["choices"] or ["7"]:
            parsed = parser.parse_args([*words, flag, *([value] if value else [])])
            found = getattr(parsed, parser._option_string_actions[flag].dest)
            repeats = argument["repeats"] or flag in NOW_REPEATABLE
            assert list(map(str, found if repeats else [found])) == [str(value or True)], flag


@pytest.mark.parametrize("words", [[], ["no-such-command"], ["check", "--no-such-flag"]])
def test_a_wrong_command_line_is_exit_2(words):
    talosmith(*words).expect(2)


@each_of("reports", repeats=False)
def test_a_report_has_its_exit_code_and_its_fields(release, name, home, live):
    old = RELEASES[release]["reports"][name]
    observe.commit(home / "cluster")

    outcome, document = observe.report(home, old, lambda: live(release))

    outcome.expect(old["exit"])
    if "json" in old:
        types = observe.field_types(document)
        known = {entry for case in RELEASES[release]["reports"].values() for entry in case.get("types", [])}
        paths = {entry.partition(":")[0] for entry in known}
        assert set(old["types"]) <= types, "a field is gone"
        assert {entry for entry in types if entry.partition(":")[0] in paths} <= known, "a type has changed"
        for field, value in old["json"].items():
            assert includes(document[field], value), f"{field} had {value}\n{outcome.out}"


# Rule names


@each_release
def test_check_ignore_takes_each_rule_that_it_took(release, home):
    entries = [{"rule": name} for name in RELEASES[release]["rules"]["ignorable"]]
    edits = [["bootstrap/cluster.yaml", "skip:", f"check: {json.dumps({'ignore': entries})}\nskip:"]]
    mistakes = RELEASES[release]["reports"]["check-mistakes"]["edits"]

    outcome = observe.run(home, {"command": "check --format=json", "edits": edits + mistakes})

    assert not {finding["rule"] for finding in outcome.expect(0).findings} & {
        entry["rule"] for entry in entries
    }


@each_release
def test_each_rule_is_still_in_the_manual_and_in_use(release):
    record = RELEASES[release]
    manual = "".join(page.read_text() for page in (HERE.parents[1] / "docs").rglob("*.md"))
    source = "".join(file.read_text() for file in Path(api.__file__).parent.rglob("*.py"))
    # Some names are put together in the source. The reports above show those.
    reported = re.findall(r'"rule": "(.*?)"', json.dumps(record["reports"]))
    names = record["rules"]["documented"]

    assert [name for name in names if f"`{name}`" not in manual] == []
    assert [name for name in names if f'"{name}"' not in source and name not in reported] == []


# The Python API


def assert_attributes(release, value, class_name):
    assert isinstance(value, getattr(api, class_name))
    names = RELEASES[release]["python"]["attributes"][class_name]
    assert [name for name in names if not hasattr(value, name)] == []


@each_release
def test_the_functions_take_what_they_took(release):
    old = RELEASES[release]["python"]

    assert {name for name in api.__all__ if hasattr(api, name)} >= set(old["names"])
    assert isinstance(api.__version__, str)
    for name, parameters in old["functions"].items():
        now = observe.parameters(getattr(api, name))
        positional = [parameter for parameter in parameters if parameter["kind"] != "KEYWORD_ONLY"]
        assert now[: len(positional)] == positional
        assert [parameter for parameter in parameters if parameter not in now] == []
        assert all("_empty" not in parameter["default"] for parameter in now if parameter not in parameters)


@each_release
def test_render_in_python(release, home, capsys):
    options = {"keyless": True, "vendor": home / "vendor", "offline": True}

    rendered = api.render(str(home / "cluster" / "deploy"), form="manifests", **options)
    paths = rendered.write(str(home / "new"))
    with pytest.raises(api.TalosmithError) as caught:
        api.render(home / "cluster", node="nobody", **options)

    assert_attributes(release, rendered, "Rendered")
    assert dict(rendered.files) == contents(home / "new") == contents(home / "out" / "manifests-keyless")
    assert sorted(paths) == sorted(home / "new" / name for name in rendered.files)
    assert {"dropped-hook", "external-manifests"} <= {note.rule for note in rendered.notes}
    assert_attributes(release, rendered.notes[0], "Finding")
    assert_attributes(release, caught.value, "TalosmithError")
    assert (caught.value.file, "nobody" in caught.value.message) == ("bootstrap/cluster.yaml", True)
    assert tuple(capsys.readouterr()) == ("", "")


@each_release
def test_drift_in_python(release, home, live, capsys):
    cluster = live(release)
    options = {"vendor": home / "vendor", "offline": True}
    direct = {"server": cluster.url, "ca": cluster.ca_file, "token": cluster.server.token}
    observe.edit(home, CHANGE)

    report = api.drift(home / "cluster", components=["settings"], **direct, **options)
    clean = api.drift(
        home / "cluster", only=["configmap/windows"], kubeconfig=cluster.kubeconfig, context="test", **options
    )

    assert_attributes(release, report, "Report")
    assert (report.exit_code, report.complete, clean.exit_code) == (1, True, 0)
    assert isinstance(report.summary, str)
    [finding] = [finding for finding in report.findings if finding.severity == "error"]
    assert_attributes(release, finding, "Finding")
    assert (finding.rule, finding.file, finding.path) == ("changed", "bootstrap/settings.yaml", "/data/level")
    where = finding.object
    assert (where.kind, where.namespace, where.name) == ("ConfigMap", "default", "settings")
    assert tuple(capsys.readouterr()) == ("", "")
