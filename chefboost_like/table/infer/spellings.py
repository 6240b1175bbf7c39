"""Which spellings in a training column are one level."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.runtime.cells import tidied
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.summary import ColumnSummary
from chefboost_like.table.table import Table

_SAMPLE_ROWS = 100_000  # whose targets are compared: enough for a spelling of 1 row in 5,000
_ALPHA = 0.001  # the chance that a column of mere slips has a spelling kept apart
_PAIRS = re.compile(r"(?:([a-z])/?\1[ /]?)+", re.IGNORECASE)  # AA, Aa, AaBb, A/a
_INITIALS = frozenset("ynmftux")  # yes, no, male, female, true, unknown: words, not codes
_SLIP_RARITY = 4  # a slip of the hand is over this many times rarer than the usual spelling
# A spelling is common if it has this many rows, and this share of the other spelling's rows.
_COMMON_ROWS = 5
_COMMON_SHARE = 0.05
# A few rows can pass no test of counts. They still differ if each set has this many amounts, and
# the sets lie this many times their own range apart, which normal noise does once in 50,000.
_FEWEST_AMOUNTS = 3
_RANGES_APART = 10


@dataclass(frozen=True)
class TargetSample:
    """Training rows with their targets, which tell spellings that mean different things."""

    table: Table
    target: Floats
    classes: bool

    @classmethod
    def of(cls, table: Table, target: Floats, classes: bool) -> TargetSample:
        chosen = sampled(len(table), 0, len(table))
        return cls(table.where(chosen), target[chosen], classes)

    def by_spelling(self, name: str) -> dict[str, Floats]:
        """The targets of the rows that hold each spelling of a column."""
        distinct = Distinct.of(self.table.cells_of(name))
        texts = [_composed(text or "") for text in distinct.texts]
        code_of = {text: code for code, text in enumerate(dict.fromkeys(["", *texts]))}
        codes = distinct.per_row([code_of[text] for text in texts], 0, int)
        ends = np.bincount(codes, minlength=len(code_of)).cumsum()
        targets = np.split(self.target[codes.argsort()], ends[:-1])
        return dict(zip(code_of, targets, strict=True))


type Sampler = Callable[[], TargetSample]  # called only for a column that has spellings to merge


def sampled(total: int, start: int, count: int) -> Flags:
    """Which of `count` rows from `start` on are in the sample of a table of `total` rows."""
    places = np.random.default_rng(0).choice(total, min(total, _SAMPLE_ROWS), replace=False)
    chosen = np.zeros(count, bool)
    chosen[places[(start <= places) & (places < start + count)] - start] = True
    return chosen


def merge(
    name: str, summary: ColumnSummary, sampler: Sampler | None
) -> tuple[dict[str, str], bool]:
    """The level of each of a column's distinct texts, and whether case tells levels apart."""
    composed = {text: _composed(text) for text in summary.texts}
    spellings = set(composed.values())
    if len({tidied(text).lower() for text in spellings}) == len(spellings):
        return composed, _are_genotypes(spellings, False)
    rows = Counter[str]()
    for (text, _), count in summary.counts.items():
        rows[composed[text]] += count
    ranked = sorted(spellings, key=lambda text: _rank(text, rows[text]))
    groups = _grouped(ranked, lambda text: tidied(text).lower())
    exact_case = _case_is_meaning(groups, rows)
    if exact_case:
        groups = _grouped(ranked, tidied)
    level_of = {text: group[0] for group in groups for text in group}
    if sampler and len(groups) < len(spellings):
        level_of |= _parted(groups, rows, sampler(), name)
    exact_case = exact_case or differ_in_case(level_of.values())
    return {text: level_of[spelling] for text, spelling in composed.items()}, exact_case


def differ_in_case(levels: Iterable[str]) -> bool:
    """Whether only case tells some two of these levels apart."""
    tidy = set(map(tidied, levels))
    return len(set(map(str.lower, tidy))) < len(tidy)


def _composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def _rank(text: str, rows: int) -> tuple[Any, ...]:
    """The commonest spelling first, and then the tidiest: Sunny, then sunny, then SUNNY."""
    shouted = text.isupper() and len(text) > 2
    return -rows, text != tidied(text), shouted, text.islower(), text.isupper(), text


def _grouped(texts: Iterable[str], key: Callable[[str], str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for text in texts:
        groups.setdefault(key(text), []).append(text)
    return list(groups.values())


def _parted(
    groups: list[list[str]], rows: Mapping[str, int], sample: TargetSample, name: str
) -> dict[str, str]:
    """Each spelling joins a commoner one that seems to mean the same, or else is a level."""
    targets = sample.by_spelling(name)
    alpha = _ALPHA / sum(len(group) - 1 for group in groups)

    def are_alike(first: str, second: str) -> bool:
        is_common = rows[second] >= max(_COMMON_ROWS, _COMMON_SHARE * rows[first])
        if is_common and _case_may_count(tidied(first), tidied(second)):
            return False
        if first not in targets or second not in targets:
            return True
        pair = (targets[first], targets[second])
        return not targets_differ(*pair, classes=sample.classes, alpha=alpha)

    level_of = {}
    for commonest, *others in groups:
        levels = [commonest]
        for text in others:
            same_case_first = sorted(levels, key=lambda level: tidied(level) != tidied(text))
            level_of[text] = next((x for x in same_case_first if are_alike(x, text)), text)
            if level_of[text] == text:
                levels.append(text)
    return level_of


def _case_may_count(first: str, second: str) -> bool:
    """Whether two spellings are symbols, as Mb and MB are, rather than the forms of one word."""
    if first == second or first.lower() == "no":
        return False
    forms = {first.lower(), first.upper(), first.title(), first.capitalize()}
    return sum(map(str.isalpha, first)) == 2 or not {first, second} <= forms


def _case_is_meaning(groups: Sequence[Sequence[str]], rows: Mapping[str, int]) -> bool:
    """Whether the spellings themselves show codes in which case counts.

    Targets cannot show it for a code of few rows, for a weak effect, or in the target itself.
    """
    clashes = [group for group in groups if len(set(map(tidied, group))) > 1]
    if _are_genotypes(rows, bool(clashes)):
        return True
    letters = {text.lower() for text in rows if len(text) == 1 and text.isalpha()}
    for group in clashes:
        odd = sum(text not in (text.lower(), text.upper(), text.title()) for text in group)
        size = len(group[0])
        counts = [rows[text] for text in group]
        if (size == 2 and odd and group[0].lower() != "no") or (size <= 4 and odd > 1):
            return True  # mW and MW, or aB3x and Ab3X
        if size == 1 and not letters <= _INITIALS and _SLIP_RARITY * min(counts) >= max(counts) > 1:
            return True  # too common to be a slip of the hand
    return False


def _are_genotypes(texts: Collection[str], clash: bool) -> bool:
    pairs = [text for text in texts if _PAIRS.fullmatch(text)]
    mixed = any(not text.islower() and not text.isupper() for text in pairs)
    three_ways = mixed and len({text.lower() for text in pairs}) + 2 <= len(pairs)
    return three_ways or (2 * len(pairs) > len(texts) and (clash or mixed))


def targets_differ(first: Floats, second: Floats, *, classes: bool, alpha: float) -> bool:
    """Fisher's exact test at the level `alpha`, of each class or of a few cuts of the amounts.

    It counts rows, so it holds for a set of one row and is not moved by an outlier.
    """
    if not len(first) or not len(second):
        return False
    if not classes and _are_far_apart(first, second):
        return True
    both = np.concatenate([first, second])
    chances = [
        _tail_chance(len(both), len(first), int(marked.sum()), int(marked[: len(first)].sum()))
        for marked in _markings(both, len(first), classes)
    ]
    return 2 * len(chances) * min(chances) < alpha  # two tails for each, by Bonferroni's bound


def _are_far_apart(first: Floats, second: Floats) -> bool:
    if min(len(first), len(second)) < _FEWEST_AMOUNTS:
        return False
    distance = max(first.min() - second.max(), second.min() - first.max())
    return bool(distance > _RANGES_APART * max(np.ptp(first), np.ptp(second)))


def _markings(targets: Floats, size: int, classes: bool) -> Iterator[Flags]:
    """The rows of each class, or the rows below each cut that is worth a test."""
    if classes:
        return (targets == label for label in np.unique(targets))
    rows = len(targets)
    # The quartiles, and the cuts that would part a set of this size from the rest.
    ranks = [rows // 4, rows // 2, 3 * rows // 4, size - 1, rows - size - 1]
    return (targets <= cut for cut in np.unique(np.sort(targets)[ranks]))


def _tail_chance(rows: int, drawn: int, marked: int, hits: int) -> float:
    """The chance that rows drawn at random hold as many marked ones, or as few, as these did."""
    if hits * rows < drawn * marked:  # too few marked rows are too many unmarked ones
        marked = rows - marked
        hits = drawn - hits
    ways = _log_choose(marked, hits) + _log_choose(rows - marked, drawn - hits)
    exactly = math.exp(ways - _log_choose(rows, drawn))
    more = np.arange(hits, min(drawn, marked), dtype=float)
    ratios = (marked - more) * (drawn - more) / ((more + 1) * (rows - marked - drawn + more + 1))
    return exactly * float(1 + np.cumprod(ratios).sum())


def _log_choose(total: int, chosen: int) -> float:
    return math.lgamma(total + 1) - math.lgamma(chosen + 1) - math.lgamma(total - chosen + 1)
