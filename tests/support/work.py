"""How a command's work grows with its input, counted in calls so that no clock is needed."""

import sys
import threading
from collections import Counter


def calls(work):
    """What `work()` returns, and how often each function ran. How often a program is polled is left out."""
    counted = Counter()

    def count(frame, event, _):
        if event == "call":
            counted[frame.f_code] += 1

    threading.setprofile(count)
    sys.setprofile(count)
    try:
        result = work()
    finally:
        sys.setprofile(None)
        threading.setprofile(None)
    ours = (code for code in counted if "/talosmith/" in code.co_filename or "difflib" in code.co_filename)
    return result, Counter({code: counted[code] for code in ours if "/programs/" not in code.co_filename})


def assert_linear(prepare, size):
    """`prepare(size)` gives the work. Returns its result for four times the size.

    Linear work then takes four times the calls, and quadratic work sixteen times.
    """
    _, few = calls(prepare(size))
    result, many = calls(prepare(4 * size))
    steep = {code: (few[code], number) for code, number in many.items() if number > 6 * (few[code] + size)}
    assert not steep, steep
    return result
