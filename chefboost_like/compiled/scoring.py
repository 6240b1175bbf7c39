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
LANES = 4  # rows whose sums advance together, since each sum must wait for its last addition


@kernel
def number_leaves(nodes: Array, ranges: Array) -> None:
    """Give each node the range of its leaves' numbers in its tree. `ranges` begins as zeros."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        ranges[index, 1] = ranges[node["yes"], 1] + ranges[node["no"], 1] if node["test"] else 1
    for index in range(len(nodes)):
        node = nodes[index]
        if node["test"]:
            ranges[node["yes"], 0] = ranges[index, 0]
            ranges[node["no"], 0] = ranges[index, 0] + ranges[node["yes"], 1]
        ranges[index, 1] += ranges[index, 0]


@kernel
def fill_masks(splits: Array, members: Array, masks: Array) -> None:
    """Clear each split's unreachable leaves in `masks` (bins, words), which begin full.

    A split is (first bin, end of bins, low, high, start, stop, yes, no, end). The bins from low
    to high pass its test, or those in members[start:stop] do. Its `yes` leaves are the bits from
    yes to no, and its `no` leaves those from no to end.
    """
    for split in splits:
        first, last, low, high, start, stop, yes, no, end = split
        for word in range(yes // BITS, (end - 1) // BITS + 1):
            if_yes = ~_bits(no, end, word)
            if_no = ~_bits(yes, no, word)
            member = start
            for bin_ in range(last - first):
                listed = member < stop and members[member] == bin_ - 1
                member += listed
                masks[first + bin_, word] &= if_yes if listed or low <= bin_ < high else if_no


@subroutine
def _bits(low: int, high: int, word: int) -> int:
    """The part of a range of bits that falls in one word."""
    low = min(max(low - word * BITS, 0), BITS)
    high = min(max(high - word * BITS, 0), BITS)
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
    words = masks.shape[1]
    last = len(scores) - 1
    for row in range(0, len(scores), LANES):
        for lane in range(LANES):
            own = min(row + lane, last)
            for word in range(words):
                alive[lane, word] = masks[0, word]
            for k in range(0, len(columns), 4):
                a = firsts[k] + bins[columns[k], own]
                b = firsts[k + 1] + bins[columns[k + 1], own]
                c = firsts[k + 2] + bins[columns[k + 2], own]
                d = firsts[k + 3] + bins[columns[k + 3], own]
                for word in range(words):
                    alive[lane, word] &= (
                        masks[a, word] & masks[b, word] & masks[c, word] & masks[d, word]
                    )
            for word in range(words):
                alive[lane, word] = trailing_zeros(alive[lane, word])
        s0 = scores[row]
        s1 = scores[min(row + 1, last)]
        s2 = scores[min(row + 2, last)]
        s3 = scores[min(row + 3, last)]
        for word in range(words):
            s0 += values[word, alive[0, word]]
            s1 += values[word, alive[1, word]]
            s2 += values[word, alive[2, word]]
            s3 += values[word, alive[3, word]]
        scores[row] = s0
        scores[min(row + 1, last)] = s1
        scores[min(row + 2, last)] = s2
        scores[min(row + 3, last)] = s3
