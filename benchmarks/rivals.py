"""What talosmith is compared with: a shell script, helmfile, and helm with kubectl."""

import shlex

from talosmith.model import yaml
from talosmith.snapshot.secrets import Decrypted

_SCRIPT = """\
set -euo pipefail
cd {bootstrap}
inline() {{ printf '    - name: %s\\n      contents: |\\n        ---\\n' "$1"; sed 's/^/        /'; }}
manifests=$(
  printf 'cluster:\\n  inlineManifests:\\n'
{components}
)
talosctl gen config home https://192.0.2.10:6443 --output-types controlplane --output {out} --force \\
  --with-docs=false --with-examples=false --talos-version v1.12 --kubernetes-version {kubernetes} \\
  --with-secrets <(sops decrypt talos-secrets.sops.yaml) --config-patch @talos.yaml \\
  --config-patch-control-plane @talos-controlplane.yaml --config-patch-control-plane @<(echo "$manifests")
talosctl validate --mode metal --config {out}
"""


def helm_template(repository, sources, name, values):
    release = repository.releases[name]
    return shlex.join(
        [
            *("helm", "template", name, str(sources.chart(release.ref).archive), "--include-crds"),
            *(f"--namespace={release.options.namespace}", f"--kube-version={repository.kubernetes}"),
            *(f"--api-versions={each}" for each in release.options.api_versions),
            f"--values={values}",
        ]
    )


def shell_script(repository, sources, out):
    """The same sops, helm and talosctl calls, one after another, with none of talosmith's checks."""
    lines = []
    for name, file in (
        (name, repository.file_of(name)) for name in (*repository.releases, *repository.layout.manifests)
    ):
        lines.append(f"text=$({'sops decrypt' if file.is_sops else 'cat'} {file.name})")
        if name not in repository.releases:
            lines.append(f'inline {name} <<<"$text"')
            continue
        helm = helm_template(repository, sources, name, "-")
        lines.append(f"""sed '/^---/,$d' <<<"$text" | {helm} | inline {name}""")
        if "\n---" in file.text:
            lines.append(f"""sed '1,/^---/d' <<<"$text" | inline {name}-secrets""")
    return _SCRIPT.format(
        bootstrap=shlex.quote(str(repository.root / "bootstrap")),
        components="\n".join(lines),
        out=shlex.quote(str(out)),
        kubernetes=repository.kubernetes,
    )


def helmfile(repository, sources):
    """The four charts alone. It gets their values in clear, which are throwaway ones."""
    releases = [
        {
            "name": name,
            "namespace": release.options.namespace,
            "chart": str(sources.chart(release.ref).archive),
            "kubeVersion": str(repository.kubernetes),
            "apiVersions": list(release.options.api_versions),
            "values": [Decrypted().open(release.file).documents[0].value],
        }
        for name, release in repository.releases.items()
    ]
    return yaml.dump({"releases": releases})
