"""Finds rows that are copies of each other, or that describe one entity such as a customer.

Such rows match in a set of columns, their key. Three things tell a key from rows that match by
chance, or that only share a level:

    1. Each of its columns follows from the others, and together they match far beyond chance.
    2. Rows that match have the same target, or nearly.
    3. It makes many small groups.

Where the rows may as well be those of a known level, such as a store, the evidence must be
stronger: a fixed target, very many groups, or a column that is named for a person.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.table.dataset import Dataset

FEWEST_GROUPS = 20  # fewer are the cases of a lookup table, which new rows will repeat
TARGET = -1  # stands for the target among the columns of a key

_FEWEST_PAIRS = 10  # below this, a share of agreeing pairs says little
_MOST_PAIRS = 1000  # enough to measure such a share to about 0.02
_FOLLOWS = 0.5  # the agreement from which a column follows from the others
_FIXED = 0.99  # of the pairs; if so many have the very same target, it is fixed
_SAME_AMOUNT = 0.9  # below this agreement, matching rows are separate observations of a level
_SAME_CLASS = 0.6  # the same for classes, where one odd row in ten brings it to 0.64
_GROUPS_PER_ROW = 20  # of a group, if the target is not fixed; with fewer, groups are levels
_LEAST_SHARE = 0.03  # of rows that repeat another; fewer cannot bend the held-out error much
_ENTITY_SHARE = 0.25  # the same for rows that differ in part, of which a few are only look-alikes
_NEARLY_ALL = 0.8  # of the columns; if so many follow from the others, there may be exact copies
_NAMES = 0.95  # the agreement from which one column names the entity
_BEYOND_CHANCE = 5.0  # times the matches of independent columns; one-hot columns give up to 4
_BEYOND_NESTING = 100.0  # if a column names the group, since the regions of a city give as many
_SIGNIFICANT = 4.0  # standard errors
_CHANCE_MATCHES = 0.1  # for each row; with so few, the rows that match are nearly all true ones
_STARTS = 3  # single columns from which a key is grown
_MOST_STARTS_TRIED = 12  # a column that matches more often than so many others shows little
_MOST_TRIED = 48  # columns that are tried one by one, which bounds the time on a wide table
_ROUNDS = 3  # of dropping and adding columns; a true key stands after one or two
_SPIKE = 10  # chance makes no group size even twice as common as its two neighbours together
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, whose multiples spread evenly
_ROW_BITS = 20  # a row's number rides in the low bits of its hash, so that one sort orders both
_CELLS = 30_000  # that a sample may have even if the pairs in it need fewer
_PERSON = re.compile(
    r"(customer|client|patient|user|subject|person|member|household|student|employee"
    r"|respondent|participant)[\W_]?(id|no|number|name|code)?",
    re.IGNORECASE,
)

type Key = tuple[int, ...]
type Pairs = tuple[Ints, Ints]


@dataclass(frozen=True)
class Repeats:
    key: tuple[int, ...]  # the columns in which the rows of a group match
    identifiers: tuple[int, ...]  # those of them that alone say which group a row is in
    are_copies: bool  # whether the rows match in every column
    rows_per_case: float  # in the whole table, on average


def hash_column(values: Array, column: int) -> Array:
    """A well-mixed 64-bit number for each cell. The hashes of several columns are added up."""
    numbers = np.asarray(values, np.float64) + 0.0  # no negative zero
    numbers[np.isnan(numbers)] = np.nan  # one bit pattern for every missing value
    salt = np.uint64((column - TARGET) * _GOLDEN % 2**64)
    return _mix(numbers.view(np.uint64) + salt)


def _mix(bits: Array) -> Array:
    """The SplitMix64 finaliser."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def hash_rows(data: Dataset, key: Sequence[int]) -> Array:
    hashes = np.zeros(len(data), np.uint64)
    for column in key:
        hashes += hash_column(data.target if column == TARGET else data.features[column], column)
    return hashes


def is_common(sizes: Ints, rows: int) -> Array:
    """Which groups are too large to be one entity, as a group of rows that hold only zeros is."""
    return sizes > max(2 * rows / FEWEST_GROUPS, 2)


def sample_size(rows: int, columns: int) -> int:
    """A sample of this size holds enough pairs even if only the least share of rows repeat."""
    for_pairs = 1.5 * math.sqrt(_FEWEST_PAIRS * rows / _LEAST_SHARE)
    return min(int(max(for_pairs, _CELLS / max(columns, 1))), 1 << _ROW_BITS)


def find_repeats(sample: Dataset, rows: int) -> Repeats | None:
    """The key that groups the most rows, from a random sample of a table of so many rows."""
    if len(sample) < 2 * FEWEST_GROUPS:
        return None
    search = _KeySearch(sample.take(np.random.default_rng(0).permutation(len(sample))), rows)
    keys = [key for key in dict.fromkeys(search.candidates()) if search.is_entity(key)]
    if keys:
        return search.describe(max(keys, key=lambda key: (search.matched_rows(key), len(key))))
    return search.whole_copies()


class _KeySearch:
    """A key here lists positions in `columns`."""

    def __init__(self, data: Dataset, rows: int) -> None:
        self.data = data
        self.rows = rows
        used = [index for index in range(len(data.schema.columns)) if len(data.features[index])]
        hashes = {index: hash_column(data.features[index], index) for index in used}
        chances = {index: _chance_of_match(_group_sizes(hashes[index])) for index in used}
        self.varying = [index for index in used if chances[index] < 1]
        # A column without repeats is in no key. The one that matches least often comes first.
        self.columns = sorted(
            (index for index in self.varying if chances[index]), key=chances.__getitem__
        )
        self.chances = np.array([chances[index] for index in self.columns])
        self.hashes = np.array([hashes[index] for index in self.columns], np.uint64)
        # Pairs of rows are compared many times, which is quickest on short hashes laid out by row.
        self.by_row = np.ascontiguousarray(self.hashes.T, np.uint32)
        _, self.targets, self.target_sizes = np.unique(
            data.target, return_inverse=True, return_counts=True
        )

    def candidates(self) -> Iterator[Key]:
        yield from ((index,) for index in range(len(self.columns)) if self._names_person(index))
        for key in self._rough_keys():
            # Refining takes the most time, and never makes rows agree that did not.
            if self._target_agreement(_pairs(self._hashed(key))) >= _FOLLOWS:
                refined = self._refined(key)
                yield refined
                if len(refined) >= _NEARLY_ALL * len(self.columns):
                    yield tuple(range(len(self.columns)))

    def _rough_keys(self) -> Iterator[Key]:
        count = len(self.columns)
        if count < 2:
            return
        # From above: all columns, less those that keep any rows from matching.
        for first in range(min(count - 1, _MOST_TRIED)):
            key = tuple(range(first, count))
            if self.matched_rows(key) >= _FEWEST_PAIRS:
                yield key
                break
        # From below: the columns whose matches bring the most other matches with them.
        singles: list[Key] = [(index,) for index in range(min(count, _MOST_STARTS_TRIED))]
        singles.sort(key=lambda key: -self._surprises(key).max())
        yield from map(self._grown, singles[:_STARTS])

    def is_entity(self, key: Key) -> bool:
        sampled = len(self.data) / self.rows
        is_whole_row = len(key) == len(self.columns)
        share = _LEAST_SHARE if is_whole_row else _ENTITY_SHARE
        if self.matched_rows(key) < max(share * sampled * len(self.data), _FEWEST_PAIRS):
            return False
        sizes = self._small_groups(key)
        one, other = _pairs(self._hashed(key))
        is_fixed = np.mean(self.targets[one] == self.targets[other]) >= _FIXED
        fewest_groups = math.sqrt(self.rows * (1 if is_fixed else _GROUPS_PER_ROW))
        if len(sizes) < max(FEWEST_GROUPS, min(fewest_groups, len(self.data) / 2)):
            return False
        same_target = _SAME_CLASS if self.data.schema.labels else _SAME_AMOUNT
        if self._target_agreement((one, other)) < same_target:
            return False
        if any(map(self._names_person, key)):
            return True

        times_chance = self._times_chance(key, sizes)
        if len(key) == len(self.varying):  # copies
            return times_chance >= _BEYOND_CHANCE
        kinds = {self.data.schema.columns[index].kind for index in self._identifiers(key)}
        if "category" in kinds and not (is_fixed and len(key) > 2):
            return False  # a known level and its attributes, such as a city and its state
        if kinds or len(key) == 2:
            return times_chance >= _BEYOND_NESTING
        return times_chance >= _BEYOND_CHANCE

    def whole_copies(self) -> Repeats | None:
        """Copies among rows that also match by chance show as one very common group size."""
        if len(self.columns) < len(self.varying):
            return None
        key = tuple(range(len(self.columns)))
        sizes = _group_sizes(hash_rows(self.data, (*self.varying, TARGET)))
        counts = np.bincount(sizes, minlength=sizes.max() + 2)
        spikes = counts[2:-1] >= np.maximum(_SPIKE * (counts[1:-2] + counts[3:]), FEWEST_GROUPS)
        # If the other columns settle the target, this is a lookup table with each case repeated.
        if not spikes.any() or len(sizes) == len(_group_sizes(self._hashed(key))):
            return None
        return Repeats((*self.varying, TARGET), (), True, len(self.data) / len(sizes))

    def describe(self, key: Key) -> Repeats:
        columns = sorted(self.columns[index] for index in key)
        sizes = self._small_groups(key)
        others_in_sample = float((sizes * (sizes - 1.0)).sum() / sizes.sum())
        others_in_table = others_in_sample * self.rows / len(self.data)
        cases = len(self.data) - self.matched_rows(key)
        # Each is an upper bound, and the second is exact if the sample is the whole table.
        rows_per_case = min(1 + others_in_table, self.rows / cases)
        are_copies = columns == self.varying
        return Repeats(tuple(columns), self._identifiers(key), are_copies, rows_per_case)

    def matched_rows(self, key: Key) -> int:
        """How many rows repeat an earlier one."""
        return int((self._small_groups(key) - 1).sum())

    def _small_groups(self, key: Key) -> Ints:
        sizes = _group_sizes(self._hashed(key))
        return sizes[~is_common(sizes, len(self.data))]

    def _names_person(self, index: int) -> bool:
        return bool(_PERSON.fullmatch(self.data.schema.columns[self.columns[index]].name.strip()))

    def _identifiers(self, key: Key) -> Key:
        hashes = self._hashed(key)
        found = []
        for index in key[:_MOST_TRIED]:
            one, other = _pairs(self.hashes[index])
            if len(one) and np.mean(hashes[one] == hashes[other]) >= _NAMES:
                found.append(self.columns[index])
        return tuple(sorted(found))

    def _hashed(self, key: Key) -> Array:
        return sum((self.hashes[index] for index in key), np.zeros(len(self.data), np.uint64))

    def _grown(self, key: Key) -> Key:
        """Add columns until few of the rows that still match can do so by chance."""
        while (
            self.chances[list(key)].prod() * len(self.data) > _CHANCE_MATCHES
            and len(key) < _MOST_TRIED
        ):
            surprises = self._surprises(key)
            if surprises.max() < _SIGNIFICANT:
                break
            key = (*key, int(surprises.argmax()))
        return key

    def _refined(self, key: Key) -> Key:
        """The columns that agree when the rest of the key does."""
        for _ in range(_ROUNDS):
            hashes = self._hashed(key)
            agreements = self._agreements(_pairs(hashes))
            for index in key[:_MOST_TRIED] if len(key) > 1 else ():
                agreements[index] = self._agreements(_pairs(hashes - self.hashes[index]), index)
            previous = key
            key = tuple(np.flatnonzero(agreements >= _FOLLOWS).tolist())
            if key == previous or len(key) < 2:
                break
        return key

    def _agreements(self, pairs: Pairs, columns: slice | int = slice(None)) -> Floats:
        """Cohen's kappa: 0 where pairs agree in a column as by chance, and 1 where all do."""
        one, other = pairs
        matches = (self.by_row[one, columns] == self.by_row[other, columns]).sum(axis=0)
        chances = self.chances[columns]
        return (matches / max(len(one), 1) - chances) / (1 - chances)

    def _surprises(self, key: Key) -> Floats:
        """By how many standard errors each other column agrees, in the rows that match."""
        pairs = _pairs(self._hashed(key))
        count = max(len(pairs[0]), 1)
        # One match is added to those expected, so that a single lucky one is no surprise.
        errors = np.sqrt((self.chances + 1 / count) / (1 - self.chances) / count)
        surprises = self._agreements(pairs) / errors
        surprises[list(key)] = 0.0
        return surprises

    def _times_chance(self, key: Key, sizes: Ints) -> float:
        matches = float((sizes * (sizes - 1.0)).sum())
        by_chance = len(self.data) * (len(self.data) - 1.0) * self.chances[list(key)].prod()
        return matches / by_chance if by_chance else math.inf

    def _target_agreement(self, pairs: Pairs) -> float:
        """1 less the pairs' disagreement, as a share of that between any two rows."""
        one, other = pairs
        targets = self.targets
        sizes = self.target_sizes
        if len(sizes) == 1 or not len(one):
            return 0.0
        if self.data.schema.labels:
            return 1 - np.mean(targets[one] != targets[other]) / (1 - _chance_of_match(sizes))
        ranks = (sizes.cumsum() - sizes / 2)[targets]
        return 1 - np.mean((ranks[one] - ranks[other]) ** 2) / (2 * ranks.var())


def _group_sizes(hashes: Array) -> Ints:
    ordered = np.sort(hashes)
    ends = np.flatnonzero(ordered[1:] != ordered[:-1])
    return np.diff(np.concatenate([[-1], ends, [len(hashes) - 1]]))


def _chance_of_match(sizes: Ints) -> float:
    """The chance that two different rows are in one group."""
    rows = int(sizes.sum())
    return float((sizes * (sizes - 1.0)).sum()) / (rows * (rows - 1.0))


def _pairs(hashes: Array) -> Pairs:
    """Rows with equal hashes, each with the next such row. Common groups are left out."""
    low_bits = np.uint64((1 << _ROW_BITS) - 1)
    ordered = np.sort((hashes & ~low_bits) | np.arange(len(hashes), dtype=np.uint64))
    is_pair = (ordered[1:] ^ ordered[:-1]) <= low_bits
    sizes = np.diff(np.concatenate([[-1], np.flatnonzero(~is_pair), [len(hashes) - 1]]))
    common = is_common(sizes, len(hashes))
    if not common.all():
        is_pair &= ~np.repeat(common, sizes)[1:]
    index = np.flatnonzero(is_pair)
    index = index[:: len(index) // _MOST_PAIRS + 1]
    one = ordered[index] & low_bits
    other = ordered[index + 1] & low_bits
    return one.astype(np.intp), other.astype(np.intp)
