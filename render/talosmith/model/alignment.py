"""Which items of two sequences are the same, however long the sequences are."""

import difflib
from collections.abc import Iterable, Iterator, Sequence

_SHORT = 10_000
"""The product of two lengths up to which difflib is quick."""
_NO_ACCIDENT = 8
"""So many equal items in a row. Fewer may be mere punctuation, such as the closing braces of JSON."""

_Pairs = Iterable[tuple[int, int]]


class Alignment(difflib.SequenceMatcher[str]):
    """difflib's result reads best, but takes quadratic time, and cubic where items repeat.

    So RapidFuzz first finds what long sequences share, and difflib gets the short stretches in between.
    """

    bpopular: set[str]

    def __init__(self, left: Sequence[str], right: Sequence[str], *, autojunk: bool = False) -> None:
        """`autojunk` is difflib's, and suits a text: a line that is everywhere in it starts no match."""
        super().__init__(None, left, right, autojunk=autojunk)
        self._left, self._right = left, right

    def get_matching_blocks(self) -> list[difflib.Match]:
        left, right = self._left, self._right
        if len(left) * len(right) <= _SHORT:
            return super().get_matching_blocks()
        end = difflib.Match(len(left), len(right), 0)
        anchors = _anchors(_runs(_with_fewest_edits(left, right)), end)
        return [*_runs(self._with_stretches_between(anchors)), end]

    def _with_stretches_between(self, anchors: Iterable[difflib.Match]) -> _Pairs:
        i = j = 0
        for anchor in anchors:
            if 0 < (anchor.a - i) * (anchor.b - j) <= _SHORT:
                stretch = self._left[i : anchor.a], self._right[j : anchor.b]
                matcher = difflib.SequenceMatcher(self.bpopular.__contains__, *stretch, autojunk=False)
                for run in matcher.get_matching_blocks():
                    yield from ((i + run.a + step, j + run.b + step) for step in range(run.size))
            yield from ((anchor.a + step, anchor.b + step) for step in range(anchor.size))
            i, j = anchor.a + anchor.size, anchor.b + anchor.size


def _with_fewest_edits(left: Sequence[str], right: Sequence[str]) -> _Pairs:
    """What only one side has is left out. It would cost time, and could outweigh what both have."""
    from rapidfuzz.distance import Levenshtein

    on_the_right = set(right)
    numbers = {item: number for number, item in enumerate(dict.fromkeys(left)) if item in on_the_right}
    lefts, rights = ([index for index, item in enumerate(side) if item in numbers] for side in (left, right))
    # With a hint, it starts in a narrow band and widens that only as far as the edits need.
    edits = Levenshtein.editops(
        [numbers[left[i]] for i in lefts], [numbers[right[j]] for j in rights], score_hint=64
    )
    for block in edits.as_matching_blocks():
        yield from zip(
            lefts[block.a : block.a + block.size], rights[block.b : block.b + block.size], strict=True
        )


def _anchors(runs: Sequence[difflib.Match], end: difflib.Match) -> Iterator[difflib.Match]:
    """The long runs and the end. Short runs count only where the long ones are too far apart for difflib."""
    i = j = 0
    short: list[difflib.Match] = []
    for run in (*runs, end):
        if run.size < _NO_ACCIDENT and run is not end:
            short.append(run)
            continue
        if (run.a - i) * (run.b - j) > _SHORT:
            yield from short
        yield run
        i, j, short = run.a + run.size, run.b + run.size, []


def _runs(pairs: _Pairs) -> list[difflib.Match]:
    runs: list[list[int]] = []
    for i, j in pairs:
        if runs and i - runs[-1][0] == j - runs[-1][1] == runs[-1][2]:
            runs[-1][2] += 1
        else:
            runs.append([i, j, 1])
    return [difflib.Match(*run) for run in runs]
