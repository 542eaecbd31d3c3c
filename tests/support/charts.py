"""Small charts of our own."""

import io
import tarfile
from textwrap import dedent

from talosmith.model import yaml

SETTINGS = """\
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: {{ .Release.Name }}
    data:
      values: {{ toJson .Values | quote }}
"""
"""A template that shows the values which helm got."""


def archive(name, templates=SETTINGS, *, version="1.0.0", app_version="1.0.0", defaults="", files=None):
    """`templates` is one template's text, or a mapping by file name. `files` are by path."""
    templates = {"all.yaml": templates} if isinstance(templates, str) else templates
    content = {
        "Chart.yaml": yaml.dump(
            {"apiVersion": "v2", "name": name, "version": version, "appVersion": app_version}
        ),
        "values.yaml": defaults,
        **{f"templates/{file}": text for file, text in templates.items()},
        **(files or {}),
    }
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz") as tar:
        for path, text in content.items():
            member = tarfile.TarInfo(f"{name}/{path}")
            member.size = len(encoded := dedent(text).encode())
            tar.addfile(member, io.BytesIO(encoded))
    return data.getvalue()


def pin(name, version="1.0.0", url="http://127.0.0.1:9"):
    return f"# renovate: datasource=helm depName={name} registryUrl={url}\n# version: {version}\n"
