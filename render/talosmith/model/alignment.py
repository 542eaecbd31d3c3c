"""Which items of two sequences are the same, however long the sequences are."""

import difflib
from collections.abc import Iterator, Sequence

_SHORT = 10_000
"""The product of two lengths up to which difflib is quick."""


class Alignment(difflib.SequenceMatcher[str]):
    """difflib's result reads best, but takes quadratic time, and cubic where items repeat.

    So RapidFuzz first finds what long sequences share, and difflib gets the short stretches in between.
    """

    def __init__(self, left: Sequence[str], right: Sequence[str]) -> None:
        super().__init__(None, left, right, autojunk=False)
        self._left, self._right = left, right

    def get_matching_blocks(self) -> list[difflib.Match]:
        if len(self._left) * len(self._right) <= _SHORT:
            return super().get_matching_blocks()
        runs: list[list[int]] = []
        for i, j in _equal_items(self._left, self._right):
            if runs and i - runs[-1][0] == j - runs[-1][1] == runs[-1][2]:
                runs[-1][2] += 1
            else:
                runs.append([i, j, 1])
        return [difflib.Match(*run) for run in (*runs, (len(self._left), len(self._right), 0))]


def _equal_items(left: Sequence[str], right: Sequence[str]) -> Iterator[tuple[int, int]]:
    i = j = 0
    for i_end, j_end in (*_with_fewest_edits(left, right), (len(left), len(right))):
        if 0 < (i_end - i) * (j_end - j) <= _SHORT:
            for block in Alignment(left[i:i_end], right[j:j_end]).get_matching_blocks():
                yield from ((i + block.a + step, j + block.b + step) for step in range(block.size))
        if i_end < len(left):
            yield i_end, j_end
        i, j = i_end + 1, j_end + 1


def _with_fewest_edits(left: Sequence[str], right: Sequence[str]) -> Iterator[tuple[int, int]]:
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
