"""A conda channel and a mirror of the makers' releases, on loopback. Their programs are small scripts.

The addresses and layouts are written out as each maker's release scripts produce them, and share
nothing with talosmith's own table.
"""

import hashlib
import io
import json
import tarfile
import zipfile


def script(version, origin):
    return f"#!/bin/sh\n# {origin}\necho v{version}\n".encode()


def tar(files, compression="gz"):
    """A value is a file's content, or a function that turns its entry into something else."""
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode=f"w:{compression}") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.mode = 0o755
            if callable(content):
                content(entry)
                archive.addfile(entry)
            else:
                entry.size = len(content)
                archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()


def sha256(data):
    return hashlib.sha256(data).hexdigest()


class Channel:
    def __init__(self, web):
        self.url, self._routes, self._index = f"{web.url}/conda", web.routes, {}
        for subdir in ("noarch", "linux-64", "linux-aarch64", "osx-64", "osx-arm64"):
            self._publish(subdir)

    def add(self, subdir, package, version, program, content=None):
        """Returns the package's path on the server."""
        content = content or script(version, f"conda {subdir}")
        record = {"name": package, "version": version, "build": "0", "build_number": 0, "subdir": subdir}
        path = {"_path": f"bin/{program}", "path_type": "hardlink", "sha256": sha256(content)}
        paths = {"paths_version": 1, "paths": [path | {"size_in_bytes": len(content)}]}
        info = {"info/index.json": json.dumps(record).encode(), "info/paths.json": json.dumps(paths).encode()}
        data, file = tar(info | {f"bin/{program}": content}, "bz2"), f"{package}-{version}-0.tar.bz2"
        self._routes[f"/conda/{subdir}/{file}"] = data
        self._index[subdir][file] = record | {"depends": [], "sha256": sha256(data), "size": len(data)}
        self._publish(subdir)
        return f"/conda/{subdir}/{file}"

    def _publish(self, subdir):
        index = {"info": {"subdir": subdir}, "packages": self._index.setdefault(subdir, {})}
        self._routes[f"/conda/{subdir}/repodata.json"] = json.dumps(index).encode()


class Releases:
    """Each method publishes one release for one platform, and returns the path of its file."""

    def __init__(self, web, os, arch):
        self.url, self._routes, self.os, self.arch = f"{web.url}/releases", web.routes, os, arch

    def add_all(self):
        self.helm(), self.sops(), self.talosctl(), self.kustomize(), self.etcd(), self.kubernetes()
        self.envtest()

    def helm(self, data=None):
        file = f"helm-v4.2.0-{self.os}-{self.arch}.tar.gz"
        data = data or tar({f"{self.os}-{self.arch}/helm": self._script("4.2.0")})
        return self._add("get.helm.sh", file, data, f"{file}.sha256", f"{sha256(data)}\n")

    def sops(self):
        folder, file = _github("getsops/sops", "v3.13.1"), f"sops-v3.13.1.{self.os}.{self.arch}"
        return self._listed(folder, file, self._script("3.13.1"), "sops-v3.13.1.checksums.txt")

    def talosctl(self, version="1.12.6"):
        folder, file = _github("siderolabs/talos", f"v{version}"), f"talosctl-{self.os}-{self.arch}"
        return self._listed(folder, file, self._script(version), "sha256sum.txt")

    def kustomize(self):
        folder = _github("kubernetes-sigs/kustomize", "kustomize/v5.8.1")
        file = f"kustomize_v5.8.1_{self.os}_{self.arch}.tar.gz"
        return self._listed(folder, file, tar({"kustomize": self._script("5.8.1")}), "checksums.txt")

    def etcd(self, data=None):
        stem = f"etcd-v3.5.33-{self.os}-{self.arch}"
        pack, ending = (tar, "tar.gz") if self.os == "linux" else (zipped, "zip")
        data = data or pack({f"{stem}/{name}": self._script("3.5.33") for name in ("etcd", "etcdctl")})
        return self._listed(_github("etcd-io/etcd", "v3.5.33"), f"{stem}.{ending}", data, "SHA256SUMS")

    def kubernetes(self, version="1.34.3"):
        folder, data = f"dl.k8s.io/release/v{version}/bin/{self.os}/{self.arch}", self._script(version)
        if self.os == "linux":
            for name in ("kube-apiserver", "kube-controller-manager"):
                self._add(folder, name, data, f"{name}.sha256", sha256(data))
        return self._add(folder, "kubectl", data, "kubectl.sha256", sha256(data))

    def envtest(self, version="1.34.0"):
        folder = _github("kubernetes-sigs/controller-tools", f"envtest-v{version}")
        file = f"envtest-v{version}-{self.os}-{self.arch}.tar.gz"
        data = tar({"controller-tools/envtest/kube-apiserver": self._script(version)})
        line = f"{hashlib.sha512(data).hexdigest()}  /{file}\n"
        return self._add(folder, file, data, f"{file}.sha512", line)

    def _script(self, version):
        return script(version, f"release {self.os}-{self.arch}")

    def _listed(self, folder, file, data, checksums):
        return self._add(folder, file, data, checksums, f"{'0' * 64}  {file}.json\n{sha256(data)}  {file}\n")

    def _add(self, folder, file, data, checksums, listing):
        self._routes[f"/releases/{folder}/{checksums}"] = listing.encode()
        self._routes[f"/releases/{folder}/{file}"] = data
        return f"/releases/{folder}/{file}"


def _github(repository, tag):
    return f"github.com/{repository}/releases/download/{tag}"
