"""Getting the talosctl of a repository's pin, from a mirror on loopback."""

import hashlib
import shutil

import pytest

from talosmith.programs import catalog, platforms

NAME = "talosctl-darwin-arm64"


@pytest.fixture
def mirror(web, monkeypatch):
    """Its talosctl is the real one, but for the version that it gives. It notes each call."""
    monkeypatch.setattr(platforms, "current", lambda: platforms.Platform("darwin", "arm64"))

    def release(version):
        script = (
            f'#!/bin/sh\necho "$1" >>"$0.calls"\n[ "$1" = version ] && echo {version} && exit\n'
            f'exec {shutil.which("talosctl")} "$@"\n'
        ).encode()
        web.routes[f"/{version}/{NAME}"] = script
        lines = f"{'0' * 64}  {NAME}.exe\n{hashlib.sha256(script).hexdigest()}  {NAME}\n"
        web.routes[f"/{version}/sha256sum.txt"] = lines.encode()
        return script

    return release


def install(repo, web, *flags):
    return repo.run("tools", "install", "talosctl", "--mirror", web.url, *flags, offline=False)


def calls(minor):
    log = catalog.installed("talosctl", (1, minor)).with_suffix(".calls")
    return log.read_text().split() if log.exists() else []


def test_minors_stand_side_by_side_and_each_repository_gets_its_own(repo, web, mirror):
    for version in ("v1.11.6", "v1.13.9"):
        mirror(version)
        install(repo, web, "--talos", version).expect(0, version[1:])
    repo.configure(configVersion="v1.11")

    for version, expected in (("v1.12.6", [0, 0]), ("v1.13.2", [0, 1]), ("v1.11.6", [1, 1])):
        repo.talos(talos=version)
        repo.render().expect(0)
        assert [calls(minor).count("gen") for minor in (11, 13)] == expected


def test_the_variable_names_the_mirror_too(repo, web, mirror, monkeypatch):
    monkeypatch.setenv("TALOSMITH_TALOS_MIRROR", web.url)
    mirror("v1.13.9")
    repo.talos(talos="v1.13.9")

    for _ in range(2):
        repo.run("tools", "install", "talosctl", offline=False).expect(0, "1.13.9")

    assert sum(NAME in str(request) for request in web.requests) == 1


@pytest.mark.parametrize("fault", ["changed", "cut", "unlisted", "absent"])
def test_nothing_unverified_is_installed(repo, web, mirror, fault):
    script = mirror("v1.13.9")

    def cut(request):
        request.send_response(200)
        request.send_header("Content-Length", str(len(script)))
        request.end_headers()
        request.wfile.write(script[:20])

    path, route, message = {
        "changed": (NAME, script + b"#", "its checksum is"),
        "cut": (NAME, cut, "cut short"),
        "unlisted": ("sha256sum.txt", b"<html>", f"lists no {NAME}"),
        "absent": ("sha256sum.txt", 404, "404"),
    }[fault]
    web.routes[f"/v1.13.9/{path}"] = route

    install(repo, web, "--talos", "v1.13.9").expect(2, message)

    assert not [path for path in catalog.installed_folder().parent.rglob("*") if path.is_file()]


def test_only_a_program_in_the_cache_has_its_version_read_from_its_folder(tmp_path):
    for parent in (catalog.installed_folder().parent, tmp_path):
        (parent / "talosctl-1.13.9" / "bin").mkdir(parents=True)
        (parent / "talosctl-1.13.9" / "bin" / "talosctl").touch()
    (tmp_path / "talosctl").symlink_to(catalog.installed("talosctl", (1, 13)))

    assert str(catalog.version_installed(tmp_path / "talosctl")) == "1.13.9"
    assert catalog.version_installed(tmp_path / "talosctl-1.13.9" / "bin" / "talosctl") is None
