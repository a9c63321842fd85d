"""What this package raises and warns. Every message names the file and the cause."""

__all__ = ["CaptureWarning", "ClusterError", "InputError", "MsprofError", "OutputError", "UsageError"]


class MsprofError(Exception):
    """The base of every error that this package raises on purpose."""


class UsageError(MsprofError, ValueError):
    """An argument is wrong, such as the name of a table or a column."""


class InputError(MsprofError):
    """A capture or an inventory cannot be read."""


class OutputError(MsprofError):
    """The result cannot be written. What was there before is unchanged."""


class ClusterError(MsprofError):
    """The Dask cluster cannot be reached or used. Finished work is kept for the next export."""


class CaptureWarning(UserWarning):
    """A result was returned, but part of the capture is missing from it or is suspect."""
