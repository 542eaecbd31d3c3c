import itertools
import os
import signal
import socket
import sys
import threading
import time

import pytest

from support.cluster import wait_for
from support.commands import program
from talosmith.programs import process, workers


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, before)


def test_the_first_items_error_is_raised_and_later_items_are_not_begun():
    begun, second_failed = [], threading.Event()

    def work(number):
        begun.append(number)
        if number == 0:
            second_failed.wait()
        second_failed.set()
        raise ValueError(number)

    with pytest.raises(ValueError, match=r"^0$"):
        workers.parallel(work, range(1000))
    assert len(begun) <= workers.COUNT


def test_nested_threads_that_compute_for_ever_unwind_and_take_no_more_items(ctrl_c):
    begun, unwound, arrivals = [], [], itertools.count(1)

    def compute(number):
        try:
            begun.append(number)
            if next(arrivals) == 2 * workers.COUNT:
                ctrl_c()
            for _ in itertools.count():
                pass
        finally:
            unwound.append(number)

    with pytest.raises(KeyboardInterrupt):
        workers.parallel(lambda _: workers.parallel(compute, range(1000)), range(2))

    wait_for(lambda: len(unwound) == len(begun))
    assert len(begun) == 2 * workers.COUNT


def test_a_thread_on_a_silent_socket_is_not_waited_for_and_starts_no_program_when_it_wakes(ctrl_c, tmp_path):
    ours, theirs = socket.socketpair()
    threads = []

    def work():
        threads.append(threading.current_thread())
        try:
            ctrl_c()
            theirs.recv(1)
        finally:
            process.run("touch", ["started"], cwd=tmp_path)

    with ours, theirs:
        with pytest.raises(KeyboardInterrupt):
            workers.in_worker(work)
        ours.send(b"x")
        threads[0].join()

    assert list(tmp_path.iterdir()) == []
    assert process.run("echo", ["a caller may go on"]).stdout == "a caller may go on\n"


@pytest.mark.parametrize("place", [lambda work: work(), workers.in_worker], ids=["main", "worker"])
def test_two_interruptions_wait_for_work_that_must_be_whole(ctrl_c, place):
    steps = []

    def work():
        ctrl_c()
        wait_for(lambda: threading.current_thread().team.stopped)
        ctrl_c()
        threading.Event().wait(5 * workers.TICK)
        steps.append("whole")

    with pytest.raises(KeyboardInterrupt):
        place(lambda: workers.uninterrupted(work))
    assert steps == ["whole"]


def test_a_thread_that_is_already_unwinding_is_not_interrupted_again(ctrl_c):
    steps = []

    def wait_for_the_stop():
        ctrl_c()
        while True:
            workers.raise_if_stopped()
            time.sleep(0.001)

    def work():
        try:
            workers.uninterrupted(wait_for_the_stop)
        finally:
            time.sleep(0.05)  # as removing a folder takes a while
            steps.append("cleaned up")

    with pytest.raises(KeyboardInterrupt):
        workers.in_worker(work)

    wait_for(lambda: steps, 10)


_INTERRUPTED_IMPORT = """
import _imp, os, signal, sys, threading, time
from talosmith.programs import workers

waiting, caught = [], threading.Event()

def hold_the_import_lock():
    _imp.acquire_lock()
    try:
        held.set()
        while not (waiting and sys._current_frames()[waiting[0].ident].f_code.co_name == "_get_module_lock"):
            time.sleep(0.01)
        os.kill(os.getpid(), signal.SIGINT)
        caught.wait()
    finally:
        _imp.release_lock()

def work():
    waiting.append(threading.current_thread())
    import colorsys

signal.signal(signal.SIGINT, signal.default_int_handler)
held = threading.Event()
threading.Thread(target=hold_the_import_lock).start()
held.wait()
try:
    workers.in_worker(work)
except KeyboardInterrupt:
    caught.set()
waiting[0].join()
print("held" if _imp.lock_held() else "free")
"""


def test_an_interrupted_import_leaves_the_import_lock_free():
    assert program(sys.executable, "-c", _INTERRUPTED_IMPORT) == "free\n"
