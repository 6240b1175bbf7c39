"""Which words of a text column are worth a place in the rules."""

import math
from collections import Counter
from itertools import compress

import numpy as np
lazy from scipy.special import ndtri

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.runtime.features import words
from chefboost_like.table.dataset import NO_GROUP, Dataset
from chefboost_like.table.distinct import Distinct

_LEAST_ROWS = 4  # that have a word, if it is to be listed
# In notes that all differ, a word of a few rows is mostly a name, which new rows will not have.
_LEAST_ROWS_IN_NOTES = 15
_ROWS_PER_LEAST = 40  # but a small table cannot ask so much
_MOST_RARE_WORDS = 3  # if only so few stand out, they are no list of names
_LEAST_TEXTS = 2  # or else its level says as much
_MOST_WORDS = 2000
_MOST_BITS = 2_000_000_000  # rows times listed words
_LEAST_Z_SCORE = 4.0  # of all words together
_BEYOND_CHANCE = 1.5  # or of one word, beyond the largest that chance gives among so many
_WORDS_FOR_TREES = 16


class Texts:
    """A column's distinct texts, and the words that are common enough to be listed."""

    def __init__(self, sample: Dataset, column: int, n_rows: int) -> None:
        cells = sample.texts[column]
        least_rows = 0  # for a word that need not stand out
        if sample.schema.columns[column].kind == "unused":
            least_rows = min(_LEAST_ROWS_IN_NOTES, len(cells) // _ROWS_PER_LEAST)
        self._distinct = Distinct.of(cells)
        by_text = list(map(words, self._distinct.texts))
        rows = Counter[str]()
        texts = Counter[str]()
        for own, count in zip(by_text, self._distinct.counts.tolist(), strict=True):
            texts.update(own)
            for word in own:
                rows[word] += count
        common = [
            word
            for word, count in rows.items()
            if _LEAST_ROWS <= count <= len(cells) - _LEAST_ROWS and texts[word] >= _LEAST_TEXTS
        ]
        if sample.groups is not None:
            groups = _groups_by_word(by_text, self._distinct.codes, sample.groups)
            common = [word for word in common if groups[word] >= _LEAST_ROWS]
        common.sort(key=lambda word: (-rows[word], word))
        self.vocabulary = sorted(common[: min(_MOST_WORDS, _MOST_BITS // n_rows + 1)])
        self._is_rare = np.array([rows[word] < least_rows for word in self.vocabulary], np.bool_)
        code_of = {word: code for code, word in enumerate(self.vocabulary)}
        pairs = [(t, code_of[w]) for t, own in enumerate(by_text) for w in own if w in code_of]
        self._texts, self._codes = np.array(pairs, np.intp).reshape(-1, 2).T

    def telling_words(self, rows: Ints, gradients: Floats) -> tuple[list[str], list[str]]:
        """The words for a table, and the strongest of them.

        There are none unless texts that share a word have residuals that are alike beyond chance.
        Each distinct text counts once, so a word gets no credit for one level's own rows.
        """
        text_of_row = self._distinct.codes[rows].astype(np.intp)
        has_text = text_of_row >= 0
        text_of_row = text_of_row[has_text]
        counts = np.bincount(text_of_row, minlength=len(self._distinct))
        is_seen = counts > 0
        n_texts = self._by_word(is_seen)
        n_tests = len(gradients) * int(np.count_nonzero(n_texts > 1))
        if not n_tests:
            return [], []
        squares = []  # of each word's z-score, by output
        for gradient in gradients[:, has_text]:
            means = np.bincount(text_of_row, gradient, len(counts)) / (counts + 1)
            effects = np.zeros(len(counts))
            effects[is_seen] = _normal_scores(means[is_seen])
            variances = n_texts * (1 - n_texts / is_seen.sum()) * effects[is_seen].var()
            squares.append(self._by_word(effects) ** 2 / np.where(variances, variances, np.inf))
        z_scores = np.sqrt(np.max(squares, axis=0))
        by_chance = math.sqrt(2 * math.log(n_tests))  # about the largest of so many
        is_kept = ~self._is_rare
        stands_out = z_scores > max(by_chance, z_scores.max() / 2)
        if np.count_nonzero(self._is_rare & stands_out) <= _MOST_RARE_WORDS:
            is_kept |= stands_out & (z_scores > by_chance + _BEYOND_CHANCE)
        z_scores *= is_kept
        tested = np.array(squares)[:, is_kept & (n_texts > 1)]
        together = (tested.sum() - tested.size) / math.sqrt(2 * tested.size or 1)
        if together < _LEAST_Z_SCORE and z_scores.max() < by_chance + _BEYOND_CHANCE:
            return [], []
        order = np.argsort(-z_scores, kind="stable")[:_WORDS_FOR_TREES]
        strongest = [self.vocabulary[code] for code in order if z_scores[code] > by_chance]
        return list(compress(self.vocabulary, is_kept)), strongest

    def _by_word(self, by_text: Array) -> Array:
        return np.bincount(self._codes, by_text[self._texts], len(self.vocabulary))


def _groups_by_word(by_text: list[list[str]], text_of_row: Ints, groups: Array) -> Counter[str]:
    """How many groups have each word. One that has a word to itself may be named by it."""
    alone = np.arange(len(groups), dtype=np.uint64)
    pairs = set(
        zip(text_of_row.tolist(), np.where(groups == NO_GROUP, alone, groups).tolist(), strict=True)
    )
    held = {(word, group) for text, group in pairs if text >= 0 for word in by_text[text]}
    return Counter(word for word, _ in held)


def _normal_scores(values: Floats) -> Floats:
    """Each value's rank as a normal quantile, so that no wild value counts for much."""
    _, places, ties = np.unique(values, return_inverse=True, return_counts=True)
    scores = ndtri((ties.cumsum() - ties / 2) / len(values))[places]
    return scores - scores.mean()
