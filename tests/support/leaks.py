"""Watching for a secret in every place where it must never be."""

import base64
import os
import shlex
import shutil
from pathlib import Path

from support.commands import spawn
from talosmith.programs.catalog import PROGRAMS


def spellings(secret):
    """The text itself, and the part of its base64 that is the same wherever it stands in a longer text."""
    data = secret.encode()
    cores = [data[skip:][: (len(data) - skip) // 3 * 3] for skip in range(3)]
    return [secret, *(base64.b64encode(core).decode() for core in cores)]


class LeakWatch:
    """Runs talosmith with a temporary folder and a cache of its own, and with every program wrapped.

    Each wrapper notes its arguments and what the temporary folder holds at that moment, so a file
    that is deleted before the end is seen too.
    """

    def __init__(self, folder, *secrets):
        self.secrets = list(secrets)
        self.folder = Path(folder) / "leak-watch"
        for name in ("bin", "tmp", "cache"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        self.log = self.folder / "seen"
        log, temporary = shlex.quote(str(self.log)), shlex.quote(str(self.folder / "tmp"))
        find, cat = shutil.which("find", path=os.defpath), shutil.which("cat", path=os.defpath)
        for name in [*PROGRAMS, "git"]:
            if real := shutil.which(name):
                wrapper = self.folder / "bin" / name
                wrapper.write_text(
                    f'#!/bin/sh\nprintf "%s\\n" {name} "$@" >>{log}\n'
                    f"{find} {temporary} -type f -size -4096k -exec {cat} {{}} + >>{log} 2>&1 </dev/null\n"
                    f'exec {shlex.quote(real)} "$@"\n'
                )
                wrapper.chmod(0o755)

    def run(self, *arguments, **options):
        """`talosmith ARGUMENTS` in a process of its own. It fails the test if a secret shows."""
        env = os.environ | {
            "PATH": f"{self.folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(self.folder / "tmp"),
            "XDG_CACHE_HOME": str(self.folder / "cache"),
        }
        outcome = spawn(*arguments, env=env, **options)
        places = {"stdout": outcome.out.encode(), "stderr": outcome.err.encode()}
        places |= {str(path): path.read_bytes() for path in self.folder.rglob("*") if path.is_file()}
        for secret in self.secrets:
            for place, content in places.items():
                assert not any(each.encode() in content for each in spellings(secret)), (
                    f"{secret} is in {place}"
                )
        assert not list((self.folder / "tmp").iterdir()), "a temporary file was left behind"
        return outcome
