"""The one place that starts external programs.

Secrets reach a program through pipes alone, and no error from here quotes its arguments or output.
`run` uses subprocess. `run_public` uses sh, which logs arguments and quotes them in its exceptions,
and so is only for programs that are fed no secret.
"""

import contextlib
import errno
import os
import re
import selectors
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from talosmith.model.errors import ProgramError
from talosmith.model.versions import Version
from talosmith.programs import catalog, watcher, workers
from talosmith.programs.workers import both as both
from talosmith.programs.workers import parallel as parallel

TIMEOUT_VARIABLE = "TALOSMITH_TIMEOUT"
MORE_TIME = f"try again, or set {TIMEOUT_VARIABLE} to a larger number of seconds"
# These Go programs live for a moment and run side by side: collecting garbage and spreading out only cost.
_UNLESS_SET = {"GOGC": "400", "GOMAXPROCS": str(max(1, (os.cpu_count() or 1) // 2))}
_ALWAYS = {"SOPS_DISABLE_VERSION_CHECK": "1", "NO_COLOR": "1"}  # `sops --version` would go online
_SHORTAGES = {
    errno.EMFILE: "allow more open files with `ulimit -n`",
    errno.ENFILE: "close some programs, and try again",
    errno.EAGAIN: "allow more processes with `ulimit -u`, or in the container's settings",
    errno.ENOMEM: "free some memory, and try again",
}

_slots = threading.BoundedSemaphore(workers.COUNT)


class ResourceError(ProgramError):
    """Time, memory or the like ran out. That says nothing about the input or the installed program."""


@dataclass(frozen=True)
class Piped:
    """An argument that names a pipe, from which the program can read `text` once."""

    text: str = field(repr=False)
    prefix: str = ""


@dataclass(frozen=True)
class Result:
    code: int
    output: bytes = field(repr=False)
    stderr: str = field(repr=False)

    @property
    def stdout(self) -> str:
        return self.output.decode(errors="replace")

    @property
    def complaint(self) -> str:
        """stderr, for an error message. The caller must know that it holds no secret."""
        text = re.sub(r"^(Error|error): ", "", self.stderr.strip(), flags=re.MULTILINE)
        return re.sub(r"\n\s*\n", "\n", text)[:2000] or f"exit code {self.code}"


def refuse_killed(program: str, result: Result) -> None:
    """A signal is no verdict on the input."""
    if result.code < 0:
        raise ProgramError(
            f"{program} was ended by signal {-result.code}", fix="check that memory is not running out"
        )


def time_limit(usual: float = 120.0) -> float:
    """Seconds that one call to a program or a server may take. The variable replaces the `usual` ones."""
    text = os.environ.get(TIMEOUT_VARIABLE, "")
    if text and not (re.fullmatch(r"\d{1,6}(\.\d+)?", text) and float(text)):
        raise ProgramError(
            f"{TIMEOUT_VARIABLE} is not a number of seconds", fix="set it to a number, such as 300"
        )
    return float(text or usual)


def run(
    program: str,
    arguments: Sequence[str | Piped],
    *,
    stdin: str | Callable[[], str] = "",
    env: Mapping[str, str | None] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
) -> Result:
    """Run a program to its end. `env` changes the environment; None removes a variable.

    A function as `stdin` is called while the program starts, as the left side of a shell's pipe runs.
    """
    return workers.in_worker(lambda: _run(program, arguments, stdin, env, cwd, timeout, public=False))


def run_public(
    program: str,
    arguments: Sequence[str],
    *,
    stdin: str = "",
    env: Mapping[str, str | None] | None = None,
    cwd: Path | None = None,
    timeout: float | None = None,
) -> Result:
    """As `run`, for a program that is fed no secret."""
    return workers.in_worker(lambda: _run(program, arguments, stdin, env, cwd, timeout, public=True))


def _run(
    program: str,
    arguments: Sequence[str | Piped],
    stdin: str | Callable[[], str],
    env: Mapping[str, str | None] | None,
    cwd: Path | None,
    timeout: float | None,
    *,
    public: bool,
) -> Result:
    limit = timeout or time_limit()
    env = {**{name: os.environ.get(name, value) for name, value in _UNLESS_SET.items()}, **(env or {})}
    slot = contextlib.nullcontext() if callable(stdin) else _slots  # the function may need one itself

    def start() -> _Child:
        stack.enter_context(slot)
        return stack.enter_context(_Child(program, arguments, "", env, cwd, public=public))

    def finish() -> int | None:
        with stack:
            return child.finish(limit)

    with contextlib.ExitStack() as stack:
        child = workers.uninterrupted(start)  # or a program could start without our learning of it
        child.stdin = stdin() if callable(stdin) else stdin
        code = workers.uninterrupted(finish)
    workers.raise_if_stopped()  # Ctrl-C also reaches the program, whose failure then means nothing
    if code is None:
        raise ResourceError(f"{program} did not finish within the time limit of {limit:g} s", fix=MORE_TIME)
    return Result(code, bytes(child.stdout), child.stderr.decode(errors="replace"))


class Service:
    """A program that runs beside us."""

    def __init__(self, child: "_Child", pump: threading.Thread) -> None:
        self._child = child
        self._pump = pump

    @property
    def running(self) -> bool:
        return self._pump.is_alive()

    @property
    def stdout(self) -> str:
        return self._child.stdout.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self._child.stderr.decode(errors="replace")


@contextlib.contextmanager
def serve(
    program: str,
    arguments: Sequence[str | Piped],
    *,
    env: Mapping[str, str | None] | None = None,
    interactive: bool = False,
) -> Iterator[Service]:
    """Run a program for as long as the block lasts. `interactive` lets it talk to a terminal."""
    done = threading.Event()

    def start() -> tuple[_Child, threading.Thread]:
        stdin = None if interactive and os.isatty(2) else ""
        child = stack.enter_context(_Child(program, arguments, stdin, env, None))
        pump = threading.Thread(target=child.pump, args=(done.is_set,), daemon=True)
        pump.start()
        stack.callback(pump.join)
        stack.callback(done.set)
        stack.callback(child.kill)
        return child, pump

    with contextlib.ExitStack() as stack:
        child, pump = workers.uninterrupted(start)
        yield Service(child, pump)
        child.end()


def version_of(program: str) -> Version | None:
    """What the program says its version is; None for a build that does not say."""
    result = run(program, catalog.PROGRAMS[Path(program).name].version_arguments)
    match = re.search(r"\d+\.\d+\.\d+(-(alpha|beta|rc)\.\d+)?", result.stdout)
    return Version.parse(match[0]) if match else None


def _not_started(path: Path, error: Exception) -> ProgramError:
    message = f"{path} could not be started"
    if isinstance(error, OSError) and error.errno in _SHORTAGES:
        return ResourceError(f"{message}: {os.strerror(error.errno).lower()}", fix=_SHORTAGES[error.errno])
    return ProgramError(message, fix=f"check that it is a {path.name} built for this machine")


class _Child:
    """A running program. One loop serves all its pipes; `communicate` knows only stdin."""

    def __init__(
        self,
        program: str,
        arguments: Sequence[str | Piped],
        stdin: str | None,
        env: Mapping[str, str | None] | None,
        cwd: Path | None,
        *,
        public: bool = False,
    ) -> None:
        workers.raise_if_stopped()
        self.stdin, self.stdout, self.stderr = stdin or "", bytearray(), bytearray()
        path = catalog.require(program)
        variables = {**os.environ, **_ALWAYS, **(env or {}), **watcher.environment()}
        try:
            self._pipes = selectors.DefaultSelector()
        except OSError as error:
            raise _not_started(path, error) from None
        self._theirs: list[int] = []
        try:
            words = [self._pass(word) if isinstance(word, Piped) else word for word in arguments]
            command = [str(path), *words]
            options: dict[str, Any] = {
                "pass_fds": tuple(self._theirs),
                "stdin": None if stdin is None else self._feed(lambda: self.stdin),
                "stdout": self._drain(self.stdout),
                "stderr": None if stdin is None else self._drain(self.stderr),
                "env": {name: value for name, value in variables.items() if value is not None},
                "cwd": cwd,
            }
            # sh cannot pass on a file name that is not valid text.
            with_sh = public and "".join(command).isprintable()
            self._process = _ShProcess(command, options) if with_sh else subprocess.Popen(command, **options)
        except (OSError, ValueError) as error:
            self._close_pipes()
            raise _not_started(path, error) from None
        finally:
            for descriptor in self._theirs:
                os.close(descriptor)

    def __enter__(self) -> "_Child":
        return self

    def __exit__(self, *error: object) -> None:
        self.kill()
        self.end()
        self._close_pipes()

    def kill(self) -> None:
        """End the program, and those that it started."""
        if self._process.poll() is None:
            from talosmith.programs.sweep import kill_tree

            kill_tree(self._process.pid, os.getpgrp())

    def end(self) -> None:
        """As `kill`, for a program that has done its work. It spares the search for others."""
        self._process.kill()
        self._process.wait()

    def finish(self, seconds: float) -> int | None:
        """The exit code, or None if the time ran out."""
        deadline = time.monotonic() + seconds
        self.pump(lambda: time.monotonic() > deadline)
        while True:
            workers.raise_if_stopped()
            with contextlib.suppress(subprocess.TimeoutExpired):
                return self._process.wait(workers.TICK)
            if time.monotonic() > deadline:
                return None

    def pump(self, give_up: Callable[[], bool]) -> None:
        while self._pipes.get_map() and not give_up():
            workers.raise_if_stopped()
            # An agent that the program started, such as gpg's, may hold the pipes open for ever.
            ended = self._process.poll() is not None
            ready = self._pipes.select(0 if ended else workers.TICK)
            if ended and not ready:
                return
            for key, _ in ready:
                if not key.data(key.fd):
                    self._pipes.unregister(key.fd)
                    os.close(key.fd)

    def _pass(self, piped: Piped) -> str:
        return f"{piped.prefix}/dev/fd/{self._feed(lambda: piped.text)}"

    def _feed(self, text: Callable[[], str]) -> int:
        theirs, ours = os.pipe()
        rest: memoryview | None = None

        def write(descriptor: int) -> bool:
            nonlocal rest
            if rest is None:
                rest = memoryview(text().encode())
            try:
                rest = rest[os.write(descriptor, rest) :]
            except BlockingIOError:
                return True
            except BrokenPipeError:
                return False
            return len(rest) > 0

        os.set_blocking(ours, False)
        self._pipes.register(ours, selectors.EVENT_WRITE, write)
        self._theirs.append(theirs)
        return theirs

    def _drain(self, into: bytearray) -> int:
        ours, theirs = os.pipe()

        def read(descriptor: int) -> bool:
            into.extend(data := os.read(descriptor, 1 << 20))
            return bool(data)

        self._pipes.register(ours, selectors.EVENT_READ, read)
        self._theirs.append(theirs)
        return theirs

    def _close_pipes(self) -> None:
        for key in self._pipes.get_map().values():
            os.close(key.fd)
        self._pipes.close()


class _ShProcess:
    """A program that sh starts on our pipes, with as much of `Popen` as `_Child` needs."""

    def __init__(self, command: Sequence[str], options: Mapping[str, Any]) -> None:
        import sh  # it takes 90 ms, which a render from the cache is spared

        parent = os.getpid()
        try:
            started: Any = sh.Command(command[0])(
                *command[1:],
                _in=options["stdin"],
                _out=options["stdout"],
                _err=options["stderr"],
                _env=options["env"],
                _cwd=options["cwd"],
                _encoding=sys.getfilesystemencoding(),
                _tty_out=False,
                _async=True,  # returns at once; `_bg` would also make the program ignore SIGHUP
            )
        except Exception as error:  # its text may quote the arguments
            raise OSError(getattr(error, "errno", None), "") from None
        finally:
            # sh runs Python between fork and exec. After Ctrl-C there, the copy must not carry on as us.
            if os.getpid() != parent:
                os._exit(1)
        self._process = started.process  # unlike the command, it raises nothing for an exit code
        self.pid: int = self._process.pid

    def poll(self) -> int | None:
        alive, code = self._process.is_alive()
        return None if alive else code or 0

    def wait(self, timeout: float = float("inf")) -> int:
        deadline = time.monotonic() + timeout
        while (code := self.poll()) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired("", timeout)
            time.sleep(0.001)
        with contextlib.suppress(ChildProcessError):
            self._process.wait()  # ends sh's threads
        return code

    def kill(self) -> None:
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                self._process.kill()
