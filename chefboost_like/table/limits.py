"""The largest table that is read. Each limit is far above real use."""

MAX_COLUMNS = 20_000
MAX_LEVELS = 1_000_000
MAX_CLASSES = 1_000
MAX_CELL_LENGTH = 100_000  # characters; below the csv module's own limit on a field
MAX_LINE_BYTES = 16_000_000  # 800 bytes for each column of the widest table

# Real tables pack 3 to 50 times smaller, and a file made to fill the memory about 1,000 times.
MAX_UNPACKING = 250
FREELY_UNPACKED_BYTES = 64_000_000  # so little fits in memory, however well it was packed

# A sheet is held as the whole rectangle from A1 to its last value, at 32 bytes for each cell.
MAX_SPARSE_SHEET_CELLS = 5_000_000
