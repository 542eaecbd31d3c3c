"""Record a release for test_promises.py: `.venv/bin/python tests/promises/record.py TREE release-2`.

TREE is the release's source. It does all the work, and leaves two files in a new folder beside this script:
interface.json, and user.tar.gz with a user's folders. Those are packed because they hold throwaway keys,
which secret scanners would report, and .gitignore files, which would keep them out of git.

Never record an old release again to make a test pass. Where a release gave a wrong result, correct that one
entry by hand, and say why in the commit.
"""

import json
import os
import re
import shutil
import sys
import tarfile
import tempfile
from pathlib import Path
from textwrap import dedent

TREE, TARGET = Path(sys.argv[1]).resolve(), Path(__file__).with_name(sys.argv[2])
sys.path[:0] = [str(TREE / "render"), str(TREE / "tests")]

import observe  # noqa: E402
import sample  # noqa: E402

import talosmith as api  # noqa: E402
from support import charts  # noqa: E402
from support.cluster import running_cluster  # noqa: E402
from support.commands import program, talosmith  # noqa: E402
from support.servers import WebServer  # noqa: E402


def write_repository(home, server):
    program("age-keygen", "-o", home / "key.txt")
    recipient = program("age-keygen", "-y", home / "key.txt").strip()
    bundle = {"bootstrap/talos-secrets.sops.yaml": program("talosctl", "gen", "secrets", "-o", "-")}
    for path, text in (sample.FILES | bundle).items():
        file = home / "cluster" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(dedent(text).lstrip("\n").replace("SERVER", server).replace("RECIPIENT", recipient))
        if path != ".sops.yaml" and path.endswith(".sops.yaml"):
            program("sops", "encrypt", "--in-place", path, cwd=home / "cluster")
    shutil.copy(TREE / "bootstrap" / "render.py", home / "cluster" / "bootstrap")


def download(home, web):
    """Fills the vendor folder, and with it the cache."""
    for name, chart in sample.CHARTS.items():
        serve = web.add_oci_chart if name == "vault" else web.add_chart
        serve(name, chart.get("version", "1.0.0"), charts.archive(name, **chart))
    web.routes |= {path: text.encode() for path, text in sample.DOWNLOADS.items()}
    talosmith("-C", home / "cluster", "vendor", home / "vendor").expect(0)
    shutil.copytree(Path.home() / ".cache" / "talosmith", home / "cache" / "talosmith")
    shutil.rmtree(Path.home() / ".cache")


def copy_of(home):
    copy = Path(shutil.copytree(home, tempfile.mkdtemp(dir=home.parent), dirs_exist_ok=True))
    observe.commit(copy / "cluster")
    return copy


def write_output(home):
    for name, case in sample.RENDERS.items():
        observe.run(copy_of(home), case, home / "out" / name).expect(0)
    # Beside other files, the .gitignore lists ours by name.
    (home / "out" / "shared").mkdir()
    (home / "out" / "shared" / "notes.txt").write_text("mine\n")
    observe.run(home, sample.RENDERS["config"], home / "out" / "shared").expect(0)
    observe.run(home, {"command": "credentials", "key": True}, home / "out" / "credentials").expect(0)


def write_live_objects(home):
    shutil.copytree(home / "out" / "manifests", home / "live", ignore=shutil.ignore_patterns(".*"))
    (home / "live" / "web.yaml").rename(home / "live" / "00-web.yaml")  # it holds the Namespace
    by_hand = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "by-hand"}}
    nodes = [
        {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {
                "name": name,
                "labels": {"node-role.kubernetes.io/control-plane": ""} if name.startswith("cp") else {},
            },
            "status": {
                "addresses": [{"type": "InternalIP", "address": address}],
                "conditions": [{"type": "Ready", "status": "True"}],
                "nodeInfo": {"osImage": "Talos (v1.12.6)", "kubeletVersion": "v1.34.3"},
            },
        }
        for name, address in sample.NODES.items()
    ]
    texts = [*sample.DOWNLOADS.values(), *map(json.dumps, [by_hand, *nodes])]
    (home / "live" / "others.yaml").write_text("\n---\n".join(texts))


def reports(home):
    found = {}
    with running_cluster() as cluster:
        observe.fill(cluster, home)
        for name, case in sample.REPORTS.items():
            outcome, document = observe.report(copy_of(home), case, lambda: cluster)
            print(f"{name}: exit {outcome.code}")
            found[name] = case | {"exit": outcome.code}
            if document:
                found[name] |= {"types": sorted(observe.field_types(document)), "json": promised(document)}
    return found


def promised(document):
    """Without what is written for people: the wording, the lines, and the steps of a roll-out."""
    if "findings" not in document:
        return document
    fields = ("rule", "severity", "file", "object", "path")
    findings = [
        {field: finding[field] for field in fields if field in finding}
        for finding in document["findings"]
        if finding["rule"] != "roll-out"
    ]
    return {"version": document["version"], "complete": document["complete"], "findings": findings}


def table_rows(page, *headings):
    """The first cell and the rest of each row, in a page's tables whose first column has such a heading."""
    text = (TREE / "docs" / page).read_text()
    tables = re.findall(rf"^\| (?:{'|'.join(headings)}) \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE)
    return re.findall(r"^\|(.*?)\|(.*)", "".join(tables), re.MULTILINE)


def rules(home):
    pages = ("rules.md", "review.md", "drift.md", "rehearse.md")
    cells = [cell for page in pages for cell, _ in table_rows(page, "rule", "name")]
    names = sorted(set(re.findall(r"`([a-z-]+)`", "".join(cells))))

    def can_ignore(name):
        edits = [["bootstrap/cluster.yaml", "skip:", f"check: {{ignore: [{{rule: {name}}}]}}\nskip:"]]
        return observe.run(copy_of(home), {"command": "check --quick", "edits": edits}).code == 0

    return {"documented": names, "ignorable": [name for name in names if can_ignore(name)]}


def python_api():
    attributes = {
        cell.strip(" `"): re.findall(r"`(\w+)[`(]", re.sub(r" \(.*?\)", "", rest))
        for cell, rest in table_rows("python.md", "class")
    }
    functions = {name: observe.parameters(function) for name, function in observe.functions().items()}
    return {"names": api.__all__, "functions": functions, "attributes": attributes}


def without_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def record(scratch):
    programs = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"), "talosmith", "tools", "bin")
    path = f"{programs}{os.pathsep}{os.environ['PATH']}"
    os.environ.clear()  # no key, login or cache of the developer's may get into the archive
    os.environ.update(PATH=path, HOME=str(scratch))
    home = scratch / "user"
    home.mkdir()
    with WebServer() as web:
        write_repository(home, web.host)
        download(home, web)
    write_output(home)
    write_live_objects(home)
    interface = {
        "version": api.__version__,
        "programs": [" ".join(row.split()[:2]) for row in talosmith("tools").out.splitlines()[1:]],
        "commands": {name: observe.arguments(parser) for name, parser in observe.parsers().items()},
        "rules": rules(home),
        "python": python_api(),
        "renders": sample.RENDERS,
        "reports": reports(home),
    }
    TARGET.mkdir()
    (TARGET / "interface.json").write_text(json.dumps(interface, indent=1) + "\n")
    with tarfile.open(TARGET / "user.tar.gz", "w:gz") as archive:
        archive.add(home, ".", filter=without_owner)


assert Path(api.__file__).is_relative_to(TREE), f"{TREE} holds no render/talosmith"
assert not TARGET.exists(), f"{TARGET} is recorded already"
with tempfile.TemporaryDirectory() as folder:
    record(Path(folder))
