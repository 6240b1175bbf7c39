"""Finds the rows that add up other rows, by their arithmetic, and the footnotes under them."""

import math
import re
import sys
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.runtime.cells import canonical
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.read.sums import Terms, decimal_mark, is_infinite, is_near, numbers_of
from chefboost_like.table.table import Table

_RARE = 1e-3  # rows are totals if ordinary rows would look like them less often than this
_VERY_RARE = 1e-7  # the same for subtotals that leave rows of data after the last of them
_NO_EVIDENCE = 0.99  # the chance of a row that may be a subtotal, as of a group of one row
_UNUSUAL = 0.5  # a row stands apart if no more than this share of rows are laid out like it
_FEWEST_ROWS = 5  # that one sum must cover; tables typed by hand often add up by accident
_FAR_ABOVE = 2  # times the largest in its column; a number of the data seldom is
_FOOTER_ROWS = 15  # filled rows, from the totals to the last footnote
_MOST_SUMMARIES = 3  # rows such as mean, least and greatest, between the data and its total
_MOST_LABELS = 2  # a row with more words of its own describes a case
_END_COLUMNS = 32  # from each end of a wide table
_LONG = 1_000  # rows; a longer table is added up only if a row at one end stands out
_STANDS_OUT = 3  # times the size that 9 in 10 neighbouring rows stay under
_FIRST_WINDOW = 64  # rows searched for a subtotal, doubled until one is found
_LARGEST_WINDOW = 8_192  # rows, which still fit in the processor's cache
_LABEL = re.compile(r"(grand |sub-?)?(totals?|sum|summe|gesamt|totaal|totale):?", re.IGNORECASE)


@dataclass
class EarlierSums:
    """By column, the earlier blocks of a streamed file: up to the last subtotal, and after it."""

    marks: dict[str, str | None] = field(default_factory=dict)
    sums: dict[str, Floats] = field(default_factory=dict)
    counts: dict[str, Ints] = field(default_factory=dict)
    has_subtotals: bool = False


def find_totals(
    table: Table, filled: Flags, earlier: EarlierSums, *, is_last: bool, for_training: bool
) -> tuple[Ints, Ints]:
    """The totals that have data below them, and the totals and footnotes that end the table.

    `earlier` is brought up to date. Only in training is a word such as Total evidence.
    """
    rows: Ints = np.flatnonzero(filled)
    is_first = not earlier.sums
    inner = footer = rows[:0]
    if len(table.names) < 2 or len(rows) < 3:
        return inner, footer
    if is_first and is_last and len(rows) > _LONG and not _has_large_end(table, rows):
        return inner, footer
    with np.errstate(all="ignore"):  # sums of numbers near the largest float overflow
        block = _Block(table, rows, earlier, trusts_labels=for_training)
        order = np.arange(len(block.rows))
        if is_last:
            inner, footer = _search(block, order)
            if is_first and not len(inner) and not len(footer):  # they may be on top
                inner = np.union1d(*_search(block, order[::-1]))
        else:
            # Scoring keeps subtotals, so it saves the search in a file that starts with none.
            if for_training or is_first or earlier.has_subtotals:
                inner = _subtotals(block, order)
            if is_first and not len(inner) and block.outweighs(0, order[1:]):
                inner = order[:1]
            block.carry_over(earlier, inner)
    return block.rows[inner], block.rows[footer]


def _has_large_end(table: Table, rows: Ints) -> bool:
    """Whether one of the first or last rows is large enough to add up others."""
    ends = np.r_[rows[: _LONG // 4], rows[-_LONG // 4 :]]
    sizes = np.abs(_Block(table, ends, EarlierSums(), trusts_labels=False).numbers)
    usual = np.quantile(np.nan_to_num(sizes), 0.9, axis=0)
    edge = np.r_[sizes[:2], sizes[-_FOOTER_ROWS:]]
    return bool(_enough(edge > _STANDS_OUT * usual, edge).any())


def _enough(sums: Flags, numbers: Floats) -> Flags:
    """The rows in which at least a quarter of the numbers may be sums. Others may be means."""
    return sums.any(axis=1) & (4 * sums.sum(axis=1) >= np.isfinite(numbers).sum(axis=1))


def _search(block: _Block, order: Ints) -> tuple[Ints, Ints]:
    """The subtotals and the footer, when the rows are read in this order."""
    footer = _footer(block, order, may_be_stale=False)
    if len(footer):
        return order[:0], footer
    subtotals = _subtotals(block, order)
    if not len(subtotals):
        return subtotals, _footer(block, order, may_be_stale=True)
    is_total = np.isin(order, subtotals)
    end = np.flatnonzero(is_total)[-1]
    data = np.flatnonzero(~is_total[:end])
    if not block.are_footnotes(order[end + 1 :], order[data]):
        return subtotals, order[:0]
    start = max(data[-1] + 1, block.carried)
    return order[:start][is_total[:start]], order[start:]


def _footer(block: _Block, order: Ints, *, may_be_stale: bool) -> Ints:
    """The last rows, if one of them adds up all the rows above and the others are footnotes.

    A stale total has its label, but adds up more rows than the file still holds.
    """
    column_sums = np.nansum(block.numbers, axis=0)
    for length in range(1, min(_FOOTER_ROWS, len(order) - 2) + 1):
        data = order[:-length]
        footer = order[-length:]
        numbers = block.numbers[footer]
        sums = is_near(numbers, column_sums - np.nansum(numbers, axis=0)) & (numbers != 0)
        likely = _enough(sums, numbers)
        if len(data) < _FEWEST_ROWS:
            likely &= sums.sum(axis=1) > 1
        likely[_MOST_SUMMARIES + 1 :] = False
        likely[0] |= (may_be_stale or sums[0].any()) and block.is_labelled(footer[0])
        for row in footer[likely]:
            is_sure = block.chance(row, data) < _RARE / length**2  # more rows are at stake
            if is_sure and block.are_footnotes(footer[footer != row], data):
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
            numbers = block.numbers[order[position]]
            evidence.setdefault(numbers.tobytes(), -math.log(max(chance, sys.float_info.min)))
            position += 1
            level += 1
            starts += [0] * (level + 1 - len(starts))
            starts[:level] = [position] * level
            if position == len(order):
                break
            if np.nansum(np.abs(block.numbers[order[position]])) < np.nansum(np.abs(numbers)):
                break
            groups = (order[at:position][~is_total[at:position]] for at in {starts[level], 0})
            chance = min(block.chance_as_subtotal(order[position], group) for group in groups)
    count = int(is_total.sum())
    is_upwards = order[0] > order[-1]
    if not count or (count == 1 and is_upwards):  # no table heads its last group alone
        return order[:0]
    data = order[: starts[0]][~is_total[: starts[0]]]
    covers_table = count > 1 and block.are_footnotes(order[starts[0] :], data)
    rows_tried = len(order) / count  # for each one that was found
    needed = count * math.log(rows_tried) - math.log(_RARE if covers_table else _VERY_RARE)
    return order[is_total] if sum(evidence.values()) > needed else order[:0]


def _next_subtotal(block: _Block, order: Ints, start: int) -> tuple[int, float] | None:
    """The place in `order` of the first row that adds up those from `start`, and its chance."""
    total = largest = np.zeros(block.numbers.shape[1])  # of the rows before the window
    first = start
    while first < len(order):
        window = min(first - start + _FIRST_WINDOW, _LARGEST_WINDOW)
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
    return None


class _Block:
    """The numbers of some rows of a table, below any that stand for the earlier blocks."""

    def __init__(self, table: Table, rows: Ints, earlier: EarlierSums, trusts_labels: bool) -> None:
        self._trusts_labels = trusts_labels
        self._names = list(dict.fromkeys(table.names[:_END_COLUMNS] + table.names[-_END_COLUMNS:]))
        self._cells = [table.cells_of(name) for name in self._names]
        if len(rows) < len(table):
            self._cells = [cells.take(rows) for cells in self._cells]
        self._distinct = cache(lambda column: Distinct.of(self._cells[column]))
        self._marks = earlier.marks
        self.carried = 2 if earlier.sums else 0
        self.rows = np.r_[np.full(self.carried, -1), rows]
        self.numbers = np.full((len(self.rows), len(self._names)), math.nan, order="F")
        self._counts = np.ones(self.numbers.shape, int, order="F")  # how many cells a number is of
        for column, (name, cells) in enumerate(zip(self._names, self._cells, strict=True)):
            mark = earlier.marks[name] = earlier.marks.get(name) or decimal_mark(cells)
            if mark:
                self.numbers[self.carried :, column] = numbers_of(cells, mark)
            if name in earlier.sums:
                self.numbers[: self.carried, column] = earlier.sums[name]
                self._counts[: self.carried, column] = earlier.counts[name]

    def carry_over(self, earlier: EarlierSums, totals: Ints) -> None:
        earlier.has_subtotals |= len(totals) > 0
        data = np.delete(np.arange(len(self.rows)), totals)
        closed = data <= totals.max(initial=0 if self.carried else -1)
        for column, name in enumerate(self._names):
            terms = [self._terms(group, column) for group in (data[closed], data[~closed])]
            earlier.sums[name] = np.array([t.numbers.sum() if t.count else math.nan for t in terms])
            earlier.counts[name] = np.array([t.count for t in terms])

    def outweighs(self, row: int, data: Ints) -> bool:
        """Whether a row stands apart, and may add up these rows and more that are yet to come."""
        numbers = self.numbers[[row]]
        sums = np.abs(numbers) > np.nansum(np.abs(self.numbers[data]), axis=0)
        return bool(_enough(sums, numbers)[0]) and self._layout_chance(row, data) <= _UNUSUAL

    def is_labelled(self, row: int) -> bool:
        texts = self._texts(row).values()
        return self._trusts_labels and any(text and _LABEL.fullmatch(text) for text in texts)

    def are_footnotes(self, rows: Ints, data: Ints) -> bool:
        """Whether the rows next to a total are few, and none of them looks like the data."""
        return len(rows) <= _FOOTER_ROWS and all(self._is_footnote(row, rows, data) for row in rows)

    def _is_footnote(self, row: int, footer: Ints, data: Ints) -> bool:
        others = np.r_[data, footer[footer != row]]
        if any(text and self._alike(row, others, at) for at, text in self._texts(row).items()):
            return False
        if self._layout_chance(row, data) <= _UNUSUAL:
            return True
        return not any(self._is_ordinary(row, data, column) for column in self._filled(row))

    def _is_ordinary(self, row: int, data: Ints, column: int) -> bool:
        """Whether a number is neither a summary of its column nor a percentage among amounts."""
        value = self.numbers[row, column]
        terms = self._terms(data, column)
        if terms.is_above(value, _FAR_ABOVE) or terms.is_mean_or_count(value):
            return False
        return "%" not in self._text(row, column) or "%" in self._text(data[-1], column)

    def chance(self, row: int, data: Ints, *, at_end: bool = True) -> float:
        """Roughly how often an ordinary row would look as much like the total of `data`."""
        layout = self._layout_chance(row, data)
        is_labelled = self.is_labelled(row)
        stands_apart = is_labelled or layout <= _UNUSUAL
        if layout == math.inf or (len(data) < 3 and not stands_apart):
            return 1
        sums = set()  # columns that are multiples of each other have equal chances, and count once
        is_large = False
        unexplained = 0
        columns = self._filled(row)
        for column in columns:
            value = self.numbers[row, column]
            terms = self._terms(data, column)
            if terms.is_sum(value, rounded_terms=stands_apart or at_end):
                if value:
                    sums.add(float(f"{terms.chance_of_sum(value):.6g}"))
                    is_large |= terms.is_above(value)
            elif at_end and is_labelled and terms.is_above(value, _FAR_ABOVE):
                sums.add(1)  # a stale total
            elif not terms.is_mean_or_count(value):
                unexplained += 1
        if not sums or (unexplained and not self._texts(row)):
            return 1
        arithmetic = math.prod(sums)
        if is_labelled:
            return arithmetic * min(layout, _UNUSUAL) * _RARE
        if len(sums) == 1 and not is_large:
            arithmetic = 1  # where amounts cancel out, as in a ledger, one often equals their sum
        if 2 * unexplained > len(columns):  # they may be ratios, but that needs more evidence
            return min(arithmetic * layout / _RARE, 1) if stands_apart else 1
        return arithmetic * layout if arithmetic < 1 else _NO_EVIDENCE

    def chance_as_subtotal(self, row: int, group: Ints) -> float:
        """As `chance`, but 1 for a row that has neither strong arithmetic nor a look of its own.

        Among the data, a row of numbers alone could not be told by a person either.
        """
        chance = self.chance(row, group, at_end=False) if self._texts(row) else 1
        is_doubtful = _RARE <= chance < 1 and self._layout_chance(row, group) > _UNUSUAL
        return 1 if is_doubtful else chance

    def _layout_chance(self, row: int, data: Ints) -> float:
        """How often a row has this one's rarest blank or new word. Infinite for a row of data."""
        data = data[data >= self.carried]
        texts = self._texts(row)
        fewest = len(data)
        levels = 0
        labels = 0
        for column, text in texts.items():
            if self._marks[self._names[column]]:
                fewest = min(fewest, int(np.isnan(self.numbers[data, column]).sum()))
            elif not text:
                fewest = min(fewest, self._alike(row, data, column))
            elif self._alike(row, data, column):
                levels += 1
            else:
                labels += 1
                codes = self._distinct(column).codes[data - self.carried]
                fewest = min(fewest, int((np.unique_counts(codes).counts == 1).sum()))
        is_case = labels > _MOST_LABELS or 0 < levels == len(texts)
        return math.inf if is_case else (fewest + 1) / (len(data) + 1)

    def _alike(self, row: int, data: Ints, column: int) -> int:
        """How many of these rows hold the same cell."""
        codes = self._distinct(column).codes
        data = data[data >= self.carried]
        return int((codes[data - self.carried] == codes[row - self.carried]).sum())

    def _text(self, row: int, column: int) -> str:
        return canonical(self._cells[column][row - self.carried]) or ""

    def _texts(self, row: int) -> dict[int, str]:
        """The row's cells that are no numbers, by column."""
        columns = np.flatnonzero(np.isnan(self.numbers[row])).tolist()
        texts = {column: self._text(row, column) for column in columns if row >= self.carried}
        return {column: text for column, text in texts.items() if not is_infinite(text)}

    def _filled(self, row: int) -> Ints:
        """The columns in which the row has a number."""
        return np.flatnonzero(~np.isnan(self.numbers[row]))

    def _terms(self, data: Ints, column: int) -> Terms:
        numbers = self.numbers[:, column][data]
        filled = ~np.isnan(numbers)
        return Terms(numbers[filled], int(self._counts[:, column][data].sum(where=filled)))
