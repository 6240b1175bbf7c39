"""Finds the rows that add up other rows, by their arithmetic, and the footnotes under them."""

import math
import re
import sys
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.runtime.cells import canonical
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.read.sums import Terms, decimal_mark, is_infinite, is_near, numbers_of
from chefboost_like.table.table import Table

_RARE = 1e-3  # rows are totals if ordinary rows would look like them less often than this
_VERY_RARE = 1e-7  # the same for subtotals that leave rows of data after the last of them
_LIKELY_SUM = 0.01  # however odd a row looks, its unexplained numbers need a sum this unlikely
_NO_EVIDENCE = 0.99  # the chance of a row that may be a subtotal, as of a group of one row
_UNUSUAL = 0.5  # a row stands apart if fewer than this share of rows are laid out like it
_BLANKS_EXPECTED = 0.25  # among rows that have shown none; totals leave most text cells blank
_FOOTER_ROWS = 15  # filled rows, from the totals to the last footnote
_MOST_LABELS = 2  # a row with more words of its own describes a case
_END_COLUMNS = 32  # from each end of a wide table
_LONG = 1_000  # rows; a longer table is added up only if a row at one end stands out
_STANDS_OUT = 3  # times the size that most neighbouring rows stay under
_MOST_ROWS = 0.9  # the share that counts as most
_FIRST_WINDOW = 64  # rows searched for a subtotal, doubled until one is found
_LARGEST_WINDOW = 8_192  # rows, which still fit in the processor's cache
_LABEL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)


@dataclass
class EarlierSums:
    """What the earlier blocks of a streamed file add up to.

    For each column: the rows up to the last subtotal, and the rows after it.
    """

    marks: dict[str, str | None] = field(default_factory=dict)
    sums: dict[str, Floats] = field(default_factory=dict)
    counts: dict[str, Floats] = field(default_factory=dict)
    has_subtotals: bool = False


class Totals(NamedTuple):
    inner: Ints  # subtotals, and totals on top
    footer: Ints  # the totals and footnotes after the last row of data


def find_totals(
    table: Table, filled: Flags, earlier: EarlierSums, *, is_last: bool, for_training: bool
) -> Totals:
    """`earlier` is brought up to date. Only in training is a word such as Total evidence."""
    rows = np.flatnonzero(filled)
    is_first = not earlier.sums
    if len(table.names) < 2 or len(rows) < 3:
        return Totals(rows[:0], rows[:0])
    if is_first and is_last and len(rows) > _LONG and not _has_large_end(table, rows):
        return Totals(rows[:0], rows[:0])
    with np.errstate(all="ignore"):  # sums of numbers near the largest float overflow
        block = _Block(table, rows, earlier, trusts_labels=for_training)
        # Scoring keeps subtotals, so it saves the search in a file that starts with none.
        seeks_subtotals = for_training or is_first or earlier.has_subtotals
        inner, footer = _search(block, is_first, is_last, seeks_subtotals)
        earlier.has_subtotals |= len(inner) > 0
        if not is_last:
            block.carry_over(earlier, inner)
    return Totals(block.rows[inner], block.rows[footer])


def _search(
    block: _Block, is_first: bool, is_last: bool, seeks_subtotals: bool
) -> tuple[Ints, Ints]:
    order = np.arange(len(block.rows))
    none = order[:0]
    footer = _footer(block, order) if is_last else none
    if len(footer):
        return none, footer
    subtotals = _subtotals(block, order) if seeks_subtotals else none
    if len(subtotals):
        return _split_off_footer(block, order, subtotals) if is_last else (subtotals, none)
    if not is_first:
        return none, none
    if not is_last:
        return (order[:1] if block.outweighs(0, order[1:]) else none), none
    upwards = order[::-1]
    on_top = _footer(block, upwards)
    return np.sort(on_top if len(on_top) else _subtotals(block, upwards)), none


def _has_large_end(table: Table, rows: Ints) -> bool:
    """Whether one of the first or last rows is large enough to add up others."""
    ends = np.r_[rows[: _LONG // 4], rows[-_LONG // 4 :]]
    sizes = np.abs(_Block(table, ends, EarlierSums(), trusts_labels=False).numbers)
    usual = np.quantile(np.nan_to_num(sizes), _MOST_ROWS, axis=0)
    edge = np.r_[sizes[:2], sizes[-_FOOTER_ROWS:]]
    return bool(_enough(edge > _STANDS_OUT * usual, edge).any())


def _enough(sums: Flags, numbers: Floats) -> Flags:
    """The rows in which at least a quarter of the numbers may be sums. Others may be means."""
    return sums.any(axis=1) & (4 * sums.sum(axis=1) >= np.isfinite(numbers).sum(axis=1))


def _footer(block: _Block, order: Ints) -> Ints:
    """The last rows, if one of them adds up all the others and the rest are no data."""
    column_sums = np.nansum(block.numbers, axis=0)
    for end in range(len(order) - 1, max(len(order) - _FOOTER_ROWS, 2) - 1, -1):
        data = order[:end]
        footer = order[end:]
        if block.may_add_up(footer, column_sums) and _are_footnotes(block, footer[1:], data):
            first_is_data = not block.is_footnote(footer[0], data)
            chances = (block.chance(row, data) for row in (footer[:1] if first_is_data else footer))
            if min(chances) < _RARE:
                return footer
    return order[:0]


def _subtotals(block: _Block, order: Ints) -> Ints:
    """Rows that add up the group before them, and rows that add up several groups.

    A small group is weak evidence, so all are judged together.
    """
    is_total = np.zeros(len(order), bool)
    # Where the open group starts, at each level. The first carried row is of closed groups.
    starts = [min(block.carried, 1)]
    evidence: dict[bytes, float] = {}  # by a row's numbers: the same sum again is no news
    while found := _next_subtotal(block, order, starts[0]):
        position, chance = found
        level = 0
        while chance < 1:
            is_total[position] = True
            surprise = -math.log(max(chance, sys.float_info.min))
            evidence.setdefault(block.numbers[order[position]].tobytes(), surprise)
            position += 1
            level += 1
            starts += [0] * (level + 1 - len(starts))
            starts[:level] = [position] * level
            chance = 1
            if position < len(order) and block.size(order[position]) >= block.size(
                order[position - 1]
            ):
                groups = (
                    order[start:position][~is_total[start:position]] for start in {starts[level], 0}
                )
                chance = min(block.chance_as_subtotal(order[position], group) for group in groups)
    count = int(is_total.sum())
    if not count:
        return order[:0]
    rows_tried = len(order) / count  # for each one that was found
    data = order[: starts[0]][~is_total[: starts[0]]]
    covers_table = count > 1 and _are_footnotes(block, order[starts[0] :], data)
    needed = count * math.log(rows_tried) - math.log(_RARE if covers_table else _VERY_RARE)
    return order[is_total] if sum(evidence.values()) > needed else order[:0]


def _are_footnotes(block: _Block, rows: Ints, data: Ints) -> bool:
    return len(rows) <= _FOOTER_ROWS and all(block.is_footnote(row, data) for row in rows)


def _next_subtotal(block: _Block, order: Ints, start: int) -> tuple[int, float] | None:
    """The place in `order` of the first row that adds up those from `start`, and its chance."""
    window = _FIRST_WINDOW
    first = start
    total = largest = np.zeros(block.numbers.shape[1])  # of the rows before the window
    while first < len(order):
        numbers = block.numbers[order[first : first + window]]
        terms = np.nan_to_num(numbers)
        sizes = np.abs(terms)
        before = total + np.cumsum(terms, axis=0) - terms
        is_largest = sizes >= np.maximum(largest, np.maximum.accumulate(sizes, axis=0))
        likely = _enough(is_near(numbers, before) & is_largest & (terms != 0), numbers)
        for position in first + np.flatnonzero(likely):
            chance = block.chance_as_subtotal(order[position], order[start:position])
            if chance < 1:
                return int(position), chance
        total = total + terms.sum(axis=0)
        largest = np.maximum(largest, sizes.max(axis=0))
        first += window
        window = min(2 * window, _LARGEST_WINDOW)
    return None


def _split_off_footer(block: _Block, order: Ints, totals: Ints) -> tuple[Ints, Ints]:
    others = np.setdiff1d(order, totals)
    data = others[others < totals[-1]]
    after = others[others > totals[-1]]
    if not _are_footnotes(block, after, data):
        return totals, totals[:0]
    last = data[block.rows[data] >= 0].max(initial=block.carried - 1)
    return totals[totals < last], order[order > last]


class _Block:
    """The numbers of some rows of a table, below any that stand for the earlier blocks."""

    def __init__(self, table: Table, rows: Ints, earlier: EarlierSums, trusts_labels: bool) -> None:
        self._trusts_labels = trusts_labels
        self._names = list(dict.fromkeys(table.names[:_END_COLUMNS] + table.names[-_END_COLUMNS:]))
        self._cells = [table.cells_of(name) for name in self._names]
        if len(rows) < len(table):
            self._cells = [cells.take(rows) for cells in self._cells]
        self._distinct = cache(lambda column: Distinct.of(self._cells[column]))
        self.carried = 2 if earlier.sums else 0
        self.rows = np.r_[np.full(self.carried, -1), rows]
        self.numbers = np.full((len(self.rows), len(self._names)), math.nan, order="F")
        self._counts = np.zeros((self.carried, len(self._names)))
        for column, (name, cells) in enumerate(zip(self._names, self._cells, strict=True)):
            mark = earlier.marks.get(name) or decimal_mark(cells)
            earlier.marks[name] = mark
            if mark:
                self.numbers[self.carried :, column] = numbers_of(cells, mark)
            if name in earlier.sums:
                self.numbers[: self.carried, column] = earlier.sums[name]
                self._counts[:, column] = earlier.counts[name]
        self._is_numeric = [bool(earlier.marks[name]) for name in self._names]

    def carry_over(self, earlier: EarlierSums, totals: Ints) -> None:
        data = np.delete(np.arange(len(self.rows)), totals)
        closed = data <= totals.max(initial=0 if self.carried else -1)
        for column, name in enumerate(self._names):
            terms = [self._terms(group, column) for group in (data[closed], data[~closed])]
            earlier.sums[name] = np.array([t.numbers.sum() if t.count else math.nan for t in terms])
            earlier.counts[name] = np.array([t.count for t in terms])

    def size(self, row: int) -> float:
        return float(np.nansum(np.abs(self.numbers[row])))

    def may_add_up(self, rows: Ints, column_sums: Floats) -> bool:
        """Whether one of these rows may add up all the others. Most tables need no more tests."""
        numbers = self.numbers[rows]
        sums = is_near(numbers, column_sums - np.nansum(numbers, axis=0)) & (numbers != 0)
        return bool(_enough(sums, numbers).any()) or self._is_labelled(rows[0])

    def outweighs(self, row: int, data: Ints) -> bool:
        """Whether a row stands apart, and may add up these rows and more that are yet to come."""
        numbers = self.numbers[[row]]
        sums = np.abs(numbers) > np.abs(self.numbers[data]).sum(axis=0, where=self._has(data))
        return bool(_enough(sums, numbers)[0]) and self._layout_chance(row, data) < _UNUSUAL

    def is_footnote(self, row: int, data: Ints) -> bool:
        """Whether a row holds only remarks, or only figures such as the mean of each column."""
        texts = self._texts(row)
        if any(self._repeats(row, data, column) for column in texts if texts[column]):
            return False
        columns = np.flatnonzero(self._has(row)).tolist()
        if len(columns) == 1 and 2 * self._has(data).mean(axis=0).sum() > 3:
            return True  # such as "Page, 1", under rows of several numbers
        stands_apart = self._layout_chance(row, data) < _UNUSUAL
        for column in columns:
            value = self.numbers[row, column]
            terms = self._terms(data, column)
            is_usual = value != 0 and (terms.is_sum(value) or terms.is_mean_or_count(value))
            if not is_usual and not (stands_apart and terms.is_other_summary(value)):
                return False
        return True

    def chance(self, row: int, data: Ints, *, at_end: bool = True) -> float:
        """Roughly how often an ordinary row would look as much like the total of `data`."""
        layout = self._layout_chance(row, data)
        if layout == math.inf:
            return 1
        is_labelled = self._is_labelled(row)
        stands_apart = is_labelled or layout < _UNUSUAL
        sums = []
        means = 0
        others = 0
        for column in np.flatnonzero(self._has(row)).tolist():
            value = self.numbers[row, column]
            terms = self._terms(data, column)
            if terms.is_sum(value, rounded_terms=stands_apart or at_end):
                sums += [terms.chance_of_sum(value)] if value else []
            elif terms.is_mean_or_count(value):
                means += 1
            elif is_labelled and terms.is_far_above(value):
                sums.append(1)  # the total of more rows than the file still holds
            else:
                others += 1
        is_explained = others <= len(sums) + means
        if not sums or not (is_explained or stands_apart):
            return 1
        if not stands_apart and (len(data) < 3 or (others and not self._texts(row))):
            return 1
        # Columns that are multiples of each other have equal chances, and count once.
        arithmetic = math.prod({float(f"{chance:.6g}") for chance in sums})
        if is_labelled:
            return arithmetic * layout * _RARE
        if not is_explained:  # the others may be ratios or weighted means, but that needs evidence
            return min(arithmetic * layout / _RARE, 1) if arithmetic < _LIKELY_SUM else 1
        return arithmetic * layout if arithmetic < 1 else _NO_EVIDENCE

    def chance_as_subtotal(self, row: int, group: Ints) -> float:
        """As `chance`, but 1 for a row that has neither strong arithmetic nor a look of its own.

        Among the data, a row of numbers alone could not be told by a person either.
        """
        if row < self.carried or not self._texts(row):
            return 1
        chance = self.chance(row, group, at_end=False)
        if chance < _RARE or chance == 1:
            return chance
        return chance if self._layout_chance(row, group) < _UNUSUAL else 1

    def _layout_chance(self, row: int, data: Ints) -> float:
        """How often a row has such blanks and new words. Infinite for a row of data."""
        data = data[data >= self.carried]
        texts = self._texts(row)
        chance = 1.0
        levels = 0
        labels = 0
        for column, text in texts.items():
            distinct = self._distinct(column)
            codes = distinct.codes[data - self.carried]
            if self._is_numeric[column]:
                alike = np.count_nonzero(np.isnan(self.numbers[data, column]))
            elif not text:
                blank = [written is None for written in distinct.texts]
                alike = np.count_nonzero(np.array([*blank, True])[codes])
            elif self._repeats(row, data, column):
                levels += 1
                continue
            else:
                labels += 1
                once = np.count_nonzero(np.unique_counts(codes).counts == 1)
                chance *= (once + 1) / (len(data) + 1)
                continue
            chance *= (alike + _BLANKS_EXPECTED) / (len(data) + _BLANKS_EXPECTED)
        is_case = labels > _MOST_LABELS or 0 < levels == len(texts)
        return math.inf if is_case else chance

    def _repeats(self, row: int, data: Ints, column: int) -> bool:
        codes = self._distinct(column).codes
        data = data[data >= self.carried]
        return bool((codes[data - self.carried] == codes[row - self.carried]).any())

    def _is_labelled(self, row: int) -> bool:
        if not self._trusts_labels or row < self.carried:
            return False
        return any(text and _LABEL.fullmatch(text) for text in self._texts(row).values())

    def _texts(self, row: int) -> dict[int, str | None]:
        """The row's cells that are no numbers, by column."""
        columns = np.flatnonzero(~self._has(row)).tolist()
        texts = {column: canonical(self._cells[column][row - self.carried]) for column in columns}
        return {column: text for column, text in texts.items() if not is_infinite(text)}

    def _has(self, rows: int | Ints) -> Flags:
        return ~np.isnan(self.numbers[rows])

    def _terms(self, data: Ints, column: int) -> Terms:
        numbers = self.numbers[data, column]
        carried = data[data < self.carried]
        count = np.count_nonzero(~np.isnan(numbers[len(carried) :]))
        return Terms(numbers[~np.isnan(numbers)], int(count + self._counts[carried, column].sum()))
