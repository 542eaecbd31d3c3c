"""`tools install` on each platform, from a conda channel and a mirror of the releases on loopback."""

import platform
import signal
import stat
import subprocess
import tarfile
import threading
import zipfile
from pathlib import Path

import pytest

import install_programs
from support.commands import TALOSMITH, talosmith
from support.mirrors import Channel, Releases, script, tar, zipped
from talosmith.programs import catalog, platforms, releases
from talosmith.programs.cache import write_whole

# What Python calls each platform, and then Go.
PLATFORMS = {
    "linux-64": ("Linux", "x86_64", "linux", "amd64"),
    "linux-aarch64": ("Linux", "aarch64", "linux", "arm64"),
    "osx-64": ("Darwin", "x86_64", "darwin", "amd64"),
    "osx-arm64": ("Darwin", "arm64", "darwin", "arm64"),
}
# The newest of conda-forge's builds on each of those, by its recipes. The old ones are dropped platforms'.
CONDA_FORGE = {
    "helm": ("kubernetes-helm", "4.2.3", "4.2.3", "4.2.3", "4.2.3"),
    "sops": ("go-sops", "3.13.1", "3.13.1", "3.13.1", "3.13.1"),
    "age-keygen": ("age", "1.3.1", "1.3.1", "1.3.1", "1.3.1"),
    "talosctl": ("talosctl", "1.13.7", None, "1.13.7", None),
    "kubectl": ("kubernetes-client", "1.34.3", "1.29.3", "1.24.3", "1.34.3"),
    "kustomize": ("kustomize", "5.8.1", "5.8.1", "5.8.1", "5.8.1"),
    "etcd": ("etcd", "3.4.16", None, "3.4.16", None),
    "kube-apiserver": ("kubernetes-server", "1.34.3", "1.29.3", "1.24.3", "1.34.3"),
}
FROM_RELEASES = {
    "linux-64": set(),
    "linux-aarch64": {"talosctl", "kubectl", "etcd", "kube-apiserver"},
    "osx-64": {"kubectl", "kube-apiserver"},
    "osx-arm64": {"talosctl", "etcd"},
}


@pytest.fixture
def machine(web, tmp_path, monkeypatch):
    """Call it to be on a platform with no programs. It gives the two mirrors, which are empty and in use."""

    def become(subdir):
        system, processor, *go_names = PLATFORMS[subdir]
        monkeypatch.setattr(platform, "system", lambda: system)
        monkeypatch.setattr(platform, "machine", lambda: processor)
        channel, published = Channel(web), Releases(web, *go_names)
        monkeypatch.setenv("TALOSMITH_CONDA_MIRROR", channel.url)
        monkeypatch.setenv("TALOSMITH_RELEASE_MIRROR", published.url)
        monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
        monkeypatch.chdir(tmp_path)
        return channel, published

    return become


def like_conda_forge(channel):
    for name, (package, *versions) in CONDA_FORGE.items():
        for subdir, version in zip(PLATFORMS, versions, strict=True):
            if version:
                channel.add(subdir, package, version, name)


def install(*arguments):
    return talosmith("tools", "install", *arguments)


def origins():
    """Where each installed program says that it came from."""
    return {path.name: path.read_text().splitlines()[1][2:] for path in catalog.installed_folder().glob("*")}


def files():
    return [path for path in catalog.installed_folder().parent.rglob("*") if not path.is_dir()]


def cut_short(data):
    def answer(request):
        request.send_response(200)
        request.send_header("Content-Length", str(len(data)))
        request.end_headers()
        request.wfile.write(data[:20])

    return answer


@pytest.mark.parametrize("subdir", PLATFORMS)
def test_each_platform_gets_every_program(machine, subdir):
    channel, published = machine(subdir)
    like_conda_forge(channel)
    published.add_all()

    outcome = install().expect(0)

    release = f"release {published.os}-{published.arch}"
    assert origins() == {
        name: release if name in FROM_RELEASES[subdir] else f"conda {subdir}" for name in catalog.PROGRAMS
    }
    assert "not found" not in outcome.out


@pytest.mark.parametrize("subdir", PLATFORMS)
def test_a_release_mirror_alone_serves_all_but_age(machine, subdir, web, monkeypatch):
    _, published = machine(subdir)
    published.add_all()
    monkeypatch.delenv("TALOSMITH_CONDA_MIRROR")
    monkeypatch.delenv("TALOSMITH_RELEASE_MIRROR")
    monkeypatch.setattr("talosmith.programs.conda._CHANNEL", f"{web.url}/conda")
    names = [name for name in catalog.PROGRAMS if name != "age-keygen"]

    install(*names, "--release-mirror", f"{published.url}/").expect(0)

    assert origins() == dict.fromkeys(names, f"release {published.os}-{published.arch}")
    assert not [path for path in web.requests if path.startswith("/conda")]


def test_without_a_mirror_the_makers_are_asked_over_https(machine, web, monkeypatch):
    machine("osx-arm64")
    monkeypatch.delenv("TALOSMITH_RELEASE_MIRROR")
    asked = []
    monkeypatch.setattr(releases, "download", lambda url, what: asked.append(url) or b"")

    install("talosctl", "--talos", "v1.13.9").expect(2, "from github.com lists no talosctl-darwin-arm64")

    assert asked == ["https://github.com/siderolabs/talos/releases/download/v1.13.9/sha256sum.txt"]


@pytest.mark.parametrize(("subdir", "server"), [("linux-64", "1.35.2"), ("osx-arm64", "1.35.0")])
def test_the_pins_decide_where_conda_forge_lags(repo, machine, web, subdir, server):
    repo.talos(talos="v1.14.1", kubernetes="v1.35.2")
    channel, published = machine(subdir)
    like_conda_forge(channel)
    pinned = ("-C", repo.root, "tools", "install", "kubectl", "kube-apiserver")

    talosmith(*pinned).expect(0, "1.34.3", "warning: kubectl is installed, but not in the pinned version")
    talosmith(*pinned, "talosctl").expect(2, "cannot install talosctl")
    published.kubernetes("1.35.2"), published.envtest("1.35.0"), published.talosctl("1.14.1")
    first = talosmith(*pinned, "talosctl").expect(0)
    web.routes = {path: answer for path, answer in web.routes.items() if path.startswith("/conda")}
    during_an_outage = talosmith(*pinned).expect(0)

    versions = dict(row.split()[:2] for row in first.out.splitlines())
    assert [versions[name] for name in ("talosctl", "kubectl", "kube-apiserver")] == [
        "1.14.1",
        "1.35.2",
        server,
    ]
    assert during_an_outage.out == first.out


def test_a_mac_without_a_server_gets_the_rest_and_hears_what_it_lacks(repo, machine, web):
    channel, published = machine("osx-64")
    like_conda_forge(channel)
    published.kubernetes()
    way_out = ("envtest", "run `talosmith rehearse` on Linux")

    install().expect(2, "cannot install kube-apiserver, which is needed for `talosmith rehearse`", *way_out)

    assert set(origins()) == set(catalog.PROGRAMS) - {"kube-apiserver"}
    talosmith("tools").expect(0, "kube-apiserver is needed for `talosmith rehearse`", *way_out)
    repo.run("rehearse").expect(2, "kube-apiserver is not installed", *way_out)


def test_an_unknown_platform_is_one_error_and_a_named_program_is_still_tried(machine, web, monkeypatch):
    machine("linux-64")
    monkeypatch.setattr(platform, "system", lambda: "FreeBSD")
    Releases(web, "freebsd", "amd64").talosctl()

    install().expect(2, "this is freebsd-amd64", "Linux and macOS, on x86-64 and arm64")
    assert not web.requests
    install("sops", "talosctl").expect(2, "cannot install sops")

    assert origins() == {"talosctl": "release freebsd-amd64"}


@pytest.mark.parametrize("content", [b"\x7fELF for another processor", b"#!/bin/sh\nkill -9 $$\n"])
def test_a_build_that_does_not_run_gives_way_to_the_release(machine, content):
    channel, published = machine("osx-64")
    channel.add("osx-64", "talosctl", "1.12.9", "talosctl", content)
    published.talosctl("1.12.6")

    install("talosctl", "--talos", "v1.12.6").expect(0, "1.12.6")

    assert catalog.installed("talosctl", (1, 12)).parents[1].name == "talosctl-1.12.6"


@pytest.mark.parametrize("fault", ["swapped", "cut"])
def test_a_damaged_conda_package_is_refused(machine, web, fault):
    channel, _ = machine("linux-aarch64")
    other = web.routes[channel.add("linux-64", "age", "1.3.1", "age-keygen")]
    path = channel.add("linux-aarch64", "age", "1.3.1", "age-keygen")
    whole = web.routes[path]
    web.routes[path] = other if fault == "swapped" else cut_short(whole)

    install("age").expect(2, "cannot install age-keygen")
    assert not origins()

    web.routes[path] = whole
    install("age").expect(0, "1.3.1")


def test_a_wrong_checksum_is_an_error_even_if_another_version_could_be_installed(repo, machine, web):
    repo.talos(kubernetes="v1.35.2")
    channel, published = machine("linux-64")
    like_conda_forge(channel)
    web.routes[published.kubernetes("1.35.2")] += b"#"

    talosmith("-C", repo.root, "tools", "install", "kubectl", "helm").expect(2, "kubectl is damaged")

    assert list(origins()) == ["helm"]


def linked(kind):
    def change(entry):
        entry.type, entry.linkname = kind, "/bin/sh"

    return change


@pytest.mark.parametrize(
    ("archive", "message"),
    [
        (tar({"linux-arm64/helm": linked(tarfile.SYMTYPE)}), "holds no regular file linux-arm64/helm"),
        (tar({"linux-arm64/helm": linked(tarfile.LNKTYPE)}), "holds no regular file"),
        (tar({"linux-arm64/helm": linked(tarfile.FIFOTYPE)}), "holds no regular file"),
        (tar({"../linux-arm64/helm": b"#"}), "holds no regular file"),
        (tar({"linux-arm64/helm": bytes(2 << 20)}), "is larger than 1 MiB"),
        (tar({"linux-arm64/helm": b"#"})[:60], "is not a valid archive"),
        (b"<html>", "is not a valid archive"),
    ],
    ids=["symlink", "hard link", "pipe", "elsewhere", "huge", "cut", "page"],
)
def test_an_unsafe_archive_is_refused(machine, monkeypatch, archive, message):
    monkeypatch.setattr(releases, "PROGRAM_BYTES", 1 << 20)
    machine("linux-aarch64")[1].helm(archive)

    install("helm").expect(2, message)

    assert not files()


def test_a_link_in_a_zip_file_is_refused(machine):
    link = zipfile.ZipInfo("etcd-v3.5.33-darwin-arm64/etcdctl")
    link.external_attr = (stat.S_IFLNK | 0o777) << 16
    machine("osx-arm64")[1].etcd(zipped({"etcd-v3.5.33-darwin-arm64/etcd": b"#", link: b"/bin/sh"}))

    install("etcd").expect(2, "holds no regular file")

    assert not files()


def test_only_the_program_leaves_an_archive(machine, tmp_path):
    strays = {"../../stray": b"#", str(tmp_path / "stray"): b"#"}
    machine("linux-aarch64")[1].helm(tar(strays | {"linux-arm64/helm": script("4.2.0", "release")}))

    install("helm").expect(0, "4.2.0")

    assert not [*Path.home().rglob("stray"), *tmp_path.rglob("stray")]


def test_a_broken_download_starts_again_and_reports_its_progress(machine, web, tasks):
    channel, published = machine("osx-arm64")
    package, path = channel.add("osx-arm64", "age", "1.3.1", "age-keygen"), published.sops()
    whole = web.routes[path]
    answers = iter([cut_short(whole), lambda _: whole])
    web.routes[path] = lambda request: next(answers)(request)

    install("sops", "age").expect(0)

    sizes = [len(whole), len(web.routes[package])]
    assert [(task.done, task.total) for task in tasks if task.in_bytes] == [(size, size) for size in sizes]


def test_a_release_is_downloaded_again_only_if_the_program_has_changed(machine, web):
    path = machine("osx-arm64")[1].etcd()

    for _ in range(2):
        install("etcd").expect(0)
    assert web.requests.count(path) == 1

    catalog.require("etcd").write_text("damaged")
    install("etcd").expect(0, "3.5.33")


def test_a_cache_of_an_earlier_release_is_used_and_brought_up_to_date(machine):
    _, published = machine("linux-aarch64")
    program = catalog.installed_folder().parent / "talosctl-1.13.9/bin/talosctl"
    write_whole(program, script("1.13.9", "earlier"), 0o755)
    catalog.installed_folder().mkdir()
    (catalog.installed_folder() / "talosctl").symlink_to("../talosctl-1.13.9/bin/talosctl")

    talosmith("tools", "--talos", "v1.13.9").expect(0, "1.13.9")
    published.talosctl("1.13.9")
    install("talosctl", "--talos", "v1.13.9").expect(0, "1.13.9")

    assert origins() == {"talosctl": "release linux-arm64"}


@pytest.mark.parametrize(("source", "sign"), [("release", signal.SIGKILL), ("conda", signal.SIGINT)])
def test_an_interrupted_download_installs_nothing(web, tmp_path, source, sign):
    here, channel, stalled = platforms.current(), Channel(web), threading.Event()
    published = Releases(web, here.os, here.arch)
    path = (
        channel.add(here.conda_name, "go-sops", "3.13.1", "sops") if source == "conda" else published.sops()
    )
    whole = web.routes[path]

    def stall(request):
        cut_short(whole)(request)
        stalled.set()
        web.closing.wait(60)

    web.routes[path] = stall
    arguments = ["-C", str(tmp_path), "tools", "install", "sops"]
    arguments += ["--conda-mirror", channel.url, "--release-mirror", published.url]
    with subprocess.Popen([*TALOSMITH, *arguments], stderr=subprocess.PIPE, text=True) as running:
        assert stalled.wait(60)
        running.send_signal(sign)
        assert "Traceback" not in running.communicate(timeout=60)[1]

    assert running.returncode == (2 if sign == signal.SIGINT else -sign)
    assert not [path for path in files() if path.name.startswith(("sops", ".sops", "tmp"))]
    web.routes[path] = whole
    talosmith(*arguments).expect(0)
    assert list(origins()) == ["sops"]


def test_a_mirror_may_need_a_login_which_is_in_no_error_and_no_file(machine, web):
    channel, published = machine("linux-aarch64")
    channel.add("linux-aarch64", "age", "1.3.1", "age-keygen"), published.sops()
    web.login = "me:marker@right"

    def with_password(password):
        conda, release = (url.replace("//", f"//me:{password}@") for url in (channel.url, published.url))
        return install("age", "sops", "--conda-mirror", conda, "--release-mirror", release)

    assert "marker" not in with_password("marker-wrong").expect(2, "401").text
    with_password("marker%40right").expect(0)
    assert set(origins()) == {"age-keygen", "sops"}
    assert not [path for path in Path.home().rglob("*") if path.is_file() and b"marker" in path.read_bytes()]


@pytest.mark.parametrize(("subdir", "code"), [("linux-aarch64", 0), ("osx-64", 2)])
def test_the_tests_own_programs_are_installed_as_far_as_they_exist(
    machine, tmp_path, monkeypatch, subdir, code
):
    channel, published = machine(subdir)
    channel.add(subdir, "kubernetes-helm", "3.19.0", "helm"), published.kubernetes()
    monkeypatch.setattr(install_programs, "TOOLS", tmp_path)

    assert install_programs.main(["kube-controller-manager", "helm3"]) == code

    assert (tmp_path / "helm3/helm").exists()
    assert (tmp_path / "bin/kube-controller-manager").exists() == (code == 0)


def test_a_mirror_is_a_web_address(machine, monkeypatch):
    machine("linux-64")

    install("--release-mirror", "mirror.example.com").expect(2, "--release-mirror is not a web address")
    assert "marker" not in install("--conda-mirror", "https://me:marker/@example.com").expect(2, "%2F").text
    monkeypatch.setenv("TALOSMITH_CONDA_MIRROR", "my-channel")
    install().expect(2, "TALOSMITH_CONDA_MIRROR is not a web address")
