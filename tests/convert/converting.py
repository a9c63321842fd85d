"""`convert`, called as users call it."""

import warnings

import msprof_analysis as ma
from msprof_analysis.errors import CaptureWarning


def convert(source, to, output, **options):
    """The warnings that it gives. Its progress must rise to 1."""
    shares = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", CaptureWarning)
        assert ma.convert(source, to, output, progress=shares.append, **options) == output
    assert shares == sorted(shares)
    assert shares[-1] == 1
    return [str(own.message) for own in caught if own.category is CaptureWarning]
