"""helm 3 and 4."""

import contextlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from urllib.parse import urlsplit

from talosmith.model import yaml
from talosmith.model.charts import ChartRef
from talosmith.model.errors import DownloadError, ProgramError, RejectedError
from talosmith.model.paths import lookup
from talosmith.model.urls import without_login
from talosmith.model.versions import Version
from talosmith.programs import process
from talosmith.programs.helm_limits import refuse_too_large
from talosmith.programs.watcher import temporary_folder
from talosmith.talos.apis import built_in_apis

PARAMETER_NAME = re.compile(r"(\\.|[^\\,=\0])+")
"""Any other would end within itself, and could name a file for helm to read."""


@dataclass(frozen=True)
class Parameter:
    """The name fits `PARAMETER_NAME`."""

    name: str
    value: str = field(repr=False)
    flag: Literal["--set", "--set-string", "--set-file"]
    """For `--set-file`, the value is the file's text."""

    @property
    def argument(self) -> str | process.Piped:
        """Text may be a secret, so it goes through a pipe. Only helm can make a number or a list."""
        text = self.value
        if self.flag != "--set-file":
            is_typed = self.flag == "--set" and re.fullmatch(r"(?i)true|false|null|[-+]?\d+", text)
            if is_typed or text.startswith("{"):
                whole = text if text.endswith("}") else re.sub(r"(?<!\\),", r"\\,", text)
                return f"{self.flag}={self.name}={whole}"
            text = re.sub(r"(?s)\\(.?)", r"\1", text)
        return process.Piped(text, f"--set-file={self.name}=")


def template(
    chart: Path,
    *,
    release: str,
    namespace: str,
    values: str,
    kubernetes: Version,
    values_below: Sequence[str] = (),
    api_versions: Sequence[str] = (),
    parameters: Sequence[Parameter] = (),
    switches: Sequence[str] = ("--include-crds",),
) -> str:
    """`values` is laid over `values_below`. The error quotes helm, which may quote the values."""
    arguments: list[str | process.Piped] = [
        "template",
        f"--namespace={namespace}",
        f"--kube-version={kubernetes}",
        *switches,
        *(process.Piped(text.removesuffix("\n") + "\n", "--values=") for text in values_below),
        "--values=-",
        *(parameter.argument for parameter in parameters),
        # By itself helm knows no kinds, whatever the version: helm/helm#11809.
        *(f"--api-versions={name}" for name in (*built_in_apis(kubernetes.series), *api_versions)),
        "--",
        release,
        str(chart.absolute()),
    ]
    # Nothing of the user's surroundings may reach the output.
    env: dict[str, str | None] = {name: None for name in os.environ if name.startswith("HELM_")}
    env |= {"KUBECONFIG": os.devnull, "HELM_PLUGINS": os.devnull + "/none", "TZ": "UTC"}
    env |= {"GOGC": "off", "GOMEMLIMIT": "256MiB"}  # most charts are done before garbage needs collecting
    # Helm 4 drops a last line that lacks its newline and fills a buffer: helm/helm#32506.
    result = process.run("helm", arguments, stdin=values.removesuffix("\n") + "\n", env=env)
    process.refuse_killed("helm", result)
    if result.code:
        refuse_too_large(chart, result.complaint)
        cause = result.complaint.replace("\nUse --debug flag to render out invalid YAML", "")
        raise RejectedError(
            f"helm cannot render the chart: {cause}",
            fix="correct the values, or the chart's entry in cluster.yaml",
        )
    return result.stdout


@contextlib.contextmanager
def with_dependencies(
    chart: Path, dependencies: Sequence[Path], without: Sequence[str] = ()
) -> Iterator[Path]:
    """A chart's folder with more in its charts/, made of links so that the user's own stays as it is."""
    if not (dependencies or without):
        yield chart
        return
    with temporary_folder() as name:
        folder = Path(name)
        (folder / "charts").mkdir()
        for each in chart.iterdir():
            if each.name != "charts":
                (folder / each.name).symlink_to(each)
        own = (each for each in chart.glob("charts/*") if each.name not in without)
        for each in {p.name: p for p in (*own, *dependencies)}.values():
            (folder / "charts" / each.name).symlink_to(each)
        yield folder


def evaluate(text: str, values: Mapping[str, Any]) -> Any:
    """The YAML that one template gives."""
    with temporary_folder() as name:
        chart = Path(name)
        (chart / "templates").mkdir()
        (chart / "Chart.yaml").write_text("{apiVersion: v2, name: template, version: 1.0.0}")
        (chart / "templates" / "filled.yaml").write_text(text)
        output = template(
            chart,
            release="template",
            namespace="default",
            values=yaml.dump(values),
            kubernetes=Version(1, 30, 0),
        )
    return yaml.load(output, "helm's output")


def htpasswd(user: str, password: str) -> str:
    """A line for an htpasswd file. Python has no bcrypt, and helm's templates do."""
    text = "line: {{ htpasswd .Values.user .Values.password }}"
    return str(evaluate(text, {"user": user, "password": password})["line"])


def package(chart: Path, version: str, folder: Path) -> None:
    """Pack a chart's folder into `folder`, as that version of both the chart and its app."""
    flags = [f"--version={version}", f"--app-version={version}", f"--destination={folder}"]
    result = process.run_public("helm", ["package", *flags, "--", str(chart)])
    if result.code:
        raise ProgramError(f"helm cannot pack {chart}: {result.complaint}")


def pull(ref: ChartRef) -> bytes:
    """A chart's archive, fetched with the user's credentials."""
    with temporary_folder() as folder:
        complaints = []
        # An index matches a version with or without its `v`; a registry's tags are exact.
        source = _source(ref.repository, ref.name, folder)
        for version in ref.spellings if ref.is_oci else ref.spellings[:1]:
            version = version.replace("_", "+")  # a tag cannot hold a `+`, and helm wants it back
            result = _reach(
                ["pull", f"--version={version}", f"--destination={folder}"], source, folder, str(ref)
            )
            archives = list(Path(folder).glob("*.tgz"))
            if result.code == 0 and archives:
                return archives[0].read_bytes()
            complaints.append(without_login(result.complaint))
    raise DownloadError(
        f"cannot download {ref} from {ref.repository}: {complaints[0]}",
        fix="check the pin and the network; for a login, use `helm repo add` or `helm registry login`",
    )


def newest_version(repository: str, name: str) -> str:
    """The newest release of a chart that is not a pre-release, spelled as the repository lists it."""
    with temporary_folder() as folder:
        result = _reach(["show", "chart"], _source(repository, name, folder), folder, f"the chart {name}")
    # A registry's tag may be spelled otherwise than Chart.yaml's version, and Renovate goes by tags.
    found = re.search(r"^Pulled: \S+:(\S+)$", f"{result.stderr}\n{result.stdout}", re.MULTILINE) or re.search(
        r"^version: [\"']?([^\s\"']+)", result.stdout, re.MULTILINE
    )
    if result.code == 0 and found and Version.parse(found[1]):
        return found[1]
    cause = without_login(result.complaint) if result.code else "its version is not three numbers"
    raise DownloadError(
        f"cannot find a stable version of the chart {name} in {repository}: {cause}",
        fix="check --repo and --chart, or give --version; "
        "for a login, use `helm repo add` or `helm registry login`",
    )


def _source(repository: str, name: str, scratch: str) -> list[str]:
    """The arguments that name a chart. Only a listed repository brings its credentials along."""
    if repository.startswith("oci://"):
        return ["--", f"{repository}/{name}"]
    if listed := _listed_name(repository):
        updated = _reach(["repo", "update"], ["--", listed], scratch, repository)
        if updated.code == 0:
            return ["--", f"{listed}/{name}"]
    return [f"--repo={repository}", "--", name]


def _listed_name(repository: str) -> str | None:
    result = process.run_public("helm", ["repo", "list", "--output=yaml"], env={"HELM_DEBUG": None})
    for entry in (yaml.load(result.stdout, "helm repo list") if result.code == 0 else None) or []:
        if str(lookup(entry, "url")).rstrip("/") == repository:
            return str(entry["name"])
    return None


def _reach(command: list[str], source: list[str], scratch: str, what: str) -> process.Result:
    # Indexes go to a folder of ours, so that the user's own stay as they are.
    env: dict[str, str | None] = {"HELM_DEBUG": None, "TMPDIR": scratch}
    env |= dict.fromkeys(("HELM_CACHE_HOME", "HELM_REPOSITORY_CACHE", "HELM_CONTENT_CACHE"), scratch)
    if source[0].startswith("--repo="):
        # helm would look for the index of every listed repository there, and fail.
        env["HELM_REPOSITORY_CONFIG"] = f"{scratch}/none.yaml"
    try:
        result = process.run_public("helm", [*command, *source], env=env)
        # As with Docker, a registry on this machine may do without TLS.
        local = urlsplit(source[-1]).hostname in ("localhost", "127.0.0.1", "::1")
        if result.code and local and re.search("HTTP response to HTTPS|not look like a TLS", result.stderr):
            return process.run_public("helm", [*command, "--plain-http", *source], env=env)
    except ProgramError as error:
        raise DownloadError(f"cannot download {what}: {error.message}", fix=error.fix) from None
    return result
