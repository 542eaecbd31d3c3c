"""kustomize, without plugins: they would run code from the repository."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from talosmith.model import yaml
from talosmith.model.errors import RejectedError
from talosmith.programs import process
from talosmith.programs.watcher import temporary_folder

# Nothing can listen on port 0, and without PATH there is no git.
_NO_NETWORK: dict[str, str | None] = {
    **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"), "http://127.0.0.1:0"),
    **dict.fromkeys(("NO_PROXY", "no_proxy")),
    "PATH": os.devnull,
}
# Where kustomize quotes an object, a patch or a literal, any of which may hold a secret.
_QUOTATION = re.compile(r"(map\[|\{\"|\{\{|literal sources? |patch: \"|: \[patch|\n).*", re.DOTALL)
_QUOTED_VALUE = re.compile(r"`[^`]*`")


def build(folder: Path, *, root: Path, offline: bool, any_file: bool) -> str:
    """`any_file` lets a kustomization load files above its folder. Errors give paths from `root`."""
    flags = ["--load-restrictor=LoadRestrictionsNone"] if any_file else []
    env = _NO_NETWORK if offline else {"GIT_TERMINAL_PROMPT": "0"}
    with temporary_folder() as clones:  # a kustomize that is killed would leave them behind
        arguments = ["build", *flags, str(folder.absolute())]
        result = process.run_public("kustomize", arguments, env={**env, "TMPDIR": clones})
    fix = "`kustomize build` in this folder shows the whole message"
    if "timeout running" in result.stderr:
        fix = "kustomize has its own time limit for git: raise it with `?timeout=120` in the remote address"
    _check(result, root, "cannot build it", fix)
    return result.stdout


def patch(manifests: str, patches: Sequence[Mapping[str, Any]]) -> str:
    """`manifests` may hold secrets, so they go through a pipe. The error quotes kustomize."""
    kustomization = {"resources": ["/dev/stdin"], "sortOptions": {"order": "fifo"}, "patches": list(patches)}
    with temporary_folder() as folder:
        Path(folder, "kustomization.yaml").write_text(yaml.dump(kustomization), "utf-8")
        arguments = ["build", "--load-restrictor=LoadRestrictionsNone", folder]
        result = process.run("kustomize", arguments, stdin=manifests, env=_NO_NETWORK)
        _check(
            result,
            Path(folder),
            "cannot apply this patch",
            "compare it with `talosmith render --as manifests`",
        )
    return result.stdout


def edit(folder: Path, command: Sequence[str], values: Sequence[str]) -> None:
    """Change the folder's kustomization in place. No value can become a flag."""
    result = process.run_public("kustomize", ["edit", *command, "--", *values], env=_NO_NETWORK, cwd=folder)
    _check(result, folder, f"cannot {' '.join(command[:2])}", "correct the `kustomize` options of the app")


def _check(result: process.Result, root: Path, failure: str, fix: str) -> None:
    process.refuse_killed("kustomize", result)
    if result.code:
        cause = re.sub(r"^# Warning: .*\n", "", result.complaint, flags=re.MULTILINE)
        cause = _QUOTED_VALUE.sub("...", _QUOTATION.sub("...", cause.replace(f"{root.resolve()}/", "")))
        raise RejectedError(f"kustomize {failure}: {cause[-500:]}", fix=fix)
