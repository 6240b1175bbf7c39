"""Faults that the user can mend. The command line prints them without a traceback."""


class BoostError(ValueError):
    """The base of every fault that this package reports."""


class TableError(BoostError):
    """A table cannot be read, or does not fit the model."""


class OptionError(BoostError):
    """An option has a value that cannot be used."""


class FolderError(BoostError):
    """A rule folder cannot be read or written."""


class ClusterError(BoostError):
    """A Dask cluster cannot be reached, or was lost."""


class RuleError(BoostError):
    """A rule file does not say what its tree says, or cannot be understood."""
