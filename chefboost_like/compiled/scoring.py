"""Scores many rows at once without walking the trees (after QuickScorer, Lucchese et al. 2015).

Each tree's leaves are bits of a word, in reading order. For each column and each of its bins, a
mask holds the leaves that a row in that bin can still reach. ANDing a row's masks over the
columns leaves exactly one bit per tree: its leaf. The ANDs run across many trees per instruction.

A tree with more leaves than a word has bits takes several words. In all but one of them no bit
survives, and those add 0, so the sum is the rule files' sum to the last bit.
"""

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.intrinsics import trailing_zeros
from chefboost_like.compiled.jit import kernel, subroutine

BITS = 32
_LANES = 4  # rows whose sums advance together, since each sum must wait for its last addition


@kernel
def number_leaves(nodes: Array, ranges: Array) -> None:
    """Give each node the range of its leaves' numbers in its tree. `ranges` begins as zeros."""
    for at in range(len(nodes) - 1, -1, -1):
        node = nodes[at]
        ranges[at, 1] = ranges[node["yes"], 1] + ranges[node["no"], 1] if node["test"] else 1
    for at in range(len(nodes)):
        node = nodes[at]
        if node["test"]:
            ranges[node["yes"], 0] = ranges[at, 0]
            ranges[node["no"], 0] = ranges[at, 0] + ranges[node["yes"], 1]
        ranges[at, 1] += ranges[at, 0]


@kernel
def fill_masks(splits: Array, members: Array, masks: Array) -> None:
    """Clear each split's unreachable leaves in `masks` (bins, words), which begin full.

    A split is (first bin, end of bins, low, high, start, stop, yes, no, end). The bins from low
    to high pass its test, or those in members[start:stop] do. Its `yes` leaves are the bits from
    yes to no, and its `no` leaves those from no to end.
    """
    for i in range(len(splits)):
        first, last, low, high = splits[i, 0], splits[i, 1], splits[i, 2], splits[i, 3]
        start, stop = splits[i, 4], splits[i, 5]
        yes, no, end = splits[i, 6], splits[i, 7], splits[i, 8]
        for word in range(yes // BITS, (end - 1) // BITS + 1):
            if_yes, if_no = ~_bits(no, end, word), ~_bits(yes, no, word)
            member = start
            for at in range(first, last):
                listed = member < stop and members[member] == at - first - 1
                member += listed
                masks[at, word] &= if_yes if listed or low <= at - first < high else if_no


@subroutine
def _bits(low: int, high: int, word: int) -> int:
    """The part of a range of bits that falls in one word."""
    low, high = min(max(low - word * BITS, 0), BITS), min(max(high - word * BITS, 0), BITS)
    return (1 << high) - (1 << low)


@kernel
def add_scores(
    bins: Array,
    columns: Array,
    firsts: Array,
    masks: Array,
    values: Floats,
    alive: Array,
    scores: Floats,
) -> None:
    """Add the trees' values (words, BITS + 1) for `bins` (columns, rows). `alive` is scratch."""
    words, last = masks.shape[1], len(scores) - 1
    for row in range(0, len(scores), _LANES):
        for lane in range(_LANES):
            at = min(row + lane, last)
            for word in range(words):
                alive[lane, word] = masks[0, word]
            for k in range(0, len(columns), 4):
                a, b = firsts[k] + bins[columns[k], at], firsts[k + 1] + bins[columns[k + 1], at]
                c, d = (
                    firsts[k + 2] + bins[columns[k + 2], at],
                    firsts[k + 3] + bins[columns[k + 3], at],
                )
                for word in range(words):
                    alive[lane, word] &= (
                        masks[a, word] & masks[b, word] & masks[c, word] & masks[d, word]
                    )
            for word in range(words):
                alive[lane, word] = trailing_zeros(alive[lane, word])
        r1, r2, r3 = min(row + 1, last), min(row + 2, last), min(row + 3, last)
        s0, s1, s2, s3 = scores[row], scores[r1], scores[r2], scores[r3]
        for word in range(words):
            s0 += values[word, alive[0, word]]
            s1 += values[word, alive[1, word]]
            s2 += values[word, alive[2, word]]
            s3 += values[word, alive[3, word]]
        scores[row], scores[r1], scores[r2], scores[r3] = s0, s1, s2, s3
