"""The largest table that is read. Each limit is far above real use."""

MAX_COLUMNS = 20_000
MAX_LEVELS = 1_000_000
MAX_CLASSES = 1_000
MAX_CELL_LENGTH = 100_000  # characters; below the csv module's own limit on a field
