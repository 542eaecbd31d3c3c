"""A chart in bootstrap/: its values file, and its entry in cluster.yaml."""

import re
from collections.abc import Sequence

from talosmith.commands.add.chart import NewChart
from talosmith.commands.add.draft import Draft
from talosmith.commands.add.secrets import SecretFile, create_encrypted
from talosmith.model import pins, yaml
from talosmith.model.paths import lookup
from talosmith.repo.layout import BOOTSTRAP


def add_chart(draft: Draft, chart: NewChart, secret_keys: Sequence[str] = ()) -> None:
    name, ref = chart.name, chart.ref
    if ref.is_oci:
        source = f"datasource=docker depName={ref.repository.removeprefix('oci://')}/{ref.name}"
    else:
        source = f"datasource=helm depName={ref.name} registryUrl={ref.repository}"
    text = f"# renovate: {source}\n# version: {ref.version}\n{chart.values}"
    if secret_keys:
        create_encrypted(draft, f"{BOOTSTRAP}/{name}-values.sops.yaml", text, secret_keys)
    else:
        draft.create(f"{BOOTSTRAP}/{name}-values.yaml", text)
    draft.configure(("charts", name, "namespace"), chart.namespace)
    for key, value in chart.labels.items():
        draft.configure(("charts", name, "namespaceLabels", key), value)


def has_chart(draft: Draft, name: str) -> bool:
    return name in draft.repository().layout.values


def values_file(draft: Draft, name: str) -> str:
    """One that may be encrypted. A base's is shared, so then a new one lies over it."""
    files = draft.repository().layout.values[name]
    if own := [file.path for file in files if file.folder == BOOTSTRAP and not file.is_template]:
        return own[0]
    draft.create(path := f"{BOOTSTRAP}/{name}-values.yaml", "{}\n")
    return path


def open_values(draft: Draft, path: str) -> SecretFile:
    file = SecretFile(draft, path)
    first = yaml.load_documents(file.text, path)[0].value
    found = pins.parse_pins(file.text, path)
    if found and lookup(first, "kind") and lookup(first, "metadata", "name"):
        # With no values, the pin and the first object are one document. The values need one of their own.
        *head, rest = file.text.split("\n", found[0].line)
        marker = "" if re.match(r"(\s*#.*\n|\s*\n)*---", rest) else "---\n"
        file.text = "\n".join([*(line for line in head if line.rstrip() != "---"), f"{{}}\n{marker}{rest}"])
        file.shift_documents()
    return file
