"""talosctl's offline commands. Their errors quote the input, so callers decide what may be shown."""

import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from talosmith.model.errors import ProgramError, RejectedError
from talosmith.model.versions import Minor, Version, spell
from talosmith.programs import catalog, process
from talosmith.programs.process import Piped
from talosmith.talos import versions


def program(talos: Minor | None) -> str:
    """For a Talos minor: the usual talosctl if it is of that minor, or else one that was installed."""
    usual, own = catalog.find("talosctl"), talos and catalog.installed("talosctl", talos)
    if not own or (
        usual and (usual.resolve() == own.resolve() or _series(usual, usual.stat().st_mtime) == talos)
    ):
        return "talosctl"
    return str(own)


@functools.cache
def _series(path: Path, _changed: float) -> Minor | None:
    found = process.version_of(str(path))
    return found.series if found else None


def require(config_version: Minor, talos: Minor | None = None) -> Version:
    """Its version. An older talosctl accepts any `--talos-version` and silently writes its own shape."""
    name = program(talos or config_version)
    found = catalog.version_installed(catalog.require(name)) or process.version_of(name)
    if found is None or not versions.knows(found, config_version):
        raise ProgramError(
            f"{catalog.require(name)} is {f'v{found}' if found else 'of an unknown version'}, "
            f"and would write the wrong config shape for configVersion {spell(config_version)}",
            fix=f"run `talosmith tools install talosctl`, or put talosctl {spell(config_version)} "
            f"or newer first on PATH ({catalog.PROGRAMS['talosctl'].download}), "
            "or set an older configVersion in cluster.yaml",
        )
    return found


def generate_secrets(config_version: Minor) -> str:
    arguments = ["gen", "secrets", f"--talos-version={spell(config_version)}", "-o", "-"]
    result = process.run(program(config_version), arguments)
    if result.code:
        raise ProgramError(f"talosctl could not make a secrets bundle: {result.complaint}")
    return result.stdout


def recover_secrets(config: str) -> str:
    """The bundle from which a control plane's config was made."""
    arguments = ["gen", "secrets", "--from-controlplane-config=/dev/stdin", "-o", "-"]
    return _checked(process.run("talosctl", arguments, stdin=config)).stdout


def patch_config(config: str, *patches: str, talos: Minor | None = None) -> str:
    arguments: list[str | Piped] = ["machineconfig", "patch", "/dev/stdin"]
    arguments += [Piped(patch, "--patch=@") for patch in patches]
    return _checked(process.run(program(talos), arguments, stdin=config)).stdout


def generate_config(
    *,
    name: str,
    endpoint: str,
    role: str,
    bundle: str,
    talos: Minor,
    config_version: Minor,
    kubernetes: Version,
    installer: str,
    patches: Sequence[str],
) -> str:
    # `--config-patch` would also be tried on the other role's config, where a delete can fail.
    flag = "--config-patch-worker=@" if role == "worker" else "--config-patch-control-plane=@"
    arguments: list[str | Piped] = [
        *(
            "gen",
            "config",
            "--output=-",
            f"--output-types={role}",
            "--with-docs=false",
            "--with-examples=false",
        ),
        f"--talos-version={spell(config_version)}",
        f"--kubernetes-version={kubernetes}",
        f"--install-image={installer}",
        Piped(bundle, "--with-secrets="),
        *(Piped(patch, flag) for patch in patches),
        *("--", name, endpoint),
    ]
    return _checked(process.run(program(talos), arguments)).stdout


def validate(config: str | Callable[[], str], mode: str, talos: Minor | None = None) -> list[str]:
    """talosctl's warnings."""
    result = _checked(
        process.run(program(talos), ["validate", f"--mode={mode}", "--config=/dev/stdin"], stdin=config)
    )
    return re.findall(r"^WARNING: (.*)", result.stderr, re.MULTILINE)


def _checked(result: process.Result) -> process.Result:
    if result.code == 0:
        return result
    process.refuse_killed("talosctl", result)
    if "\ngoroutine " in result.stderr:
        raise RejectedError(
            "talosctl crashed, as it does when a patch deletes a document that does not exist"
        )
    # It calls every patch that it cannot read a JSON patch.
    noise = r"generating PKI and tokens\n?|error parsing config JSON patch: |\d+ errors? occurred:\s*(\* )?"
    raise RejectedError(re.sub(noise, "", result.complaint).strip())
