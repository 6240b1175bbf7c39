"""About how many bytes a tree takes in a rule folder: its file, and its line of model.json."""

from dataclasses import dataclass

from chefboost_like.model.tree import Tree
from chefboost_like.table.schema import Schema


@dataclass(frozen=True)
class Bulk:
    per_file: float
    per_node: float
    per_level: float

    @classmethod
    def of(cls, schema: Schema) -> Bulk:
        names = _bytes(*(column.name for column in schema.columns))
        levels = [level for column in schema.columns for level in column.levels]
        spelt = [(c.name, *pair) for c in schema.columns for pair in c.spellings.items()]
        return cls(
            1700 + names + 14 * len(schema.columns) + sum(_bytes(*texts) + 17 for texts in spelt),
            95 + 1.5 * names / max(len(schema.columns), 1),
            9 + _bytes(*levels) / max(len(levels), 1),
        )

    def bytes(self, tree: Tree) -> float:
        return self.per_file + self.per_node * len(tree.nodes) + self.per_level * len(tree.members)


def _bytes(*texts: str) -> int:
    return len("".join(texts).encode(errors="replace"))
