"""The checks that every estimator makes by default, around its own work."""

from collections.abc import Iterator
from contextlib import contextmanager

from .checks import verify
from .inquiry import Inquiry

FIRST_WORK = 5e7
LAST_SHARE = 0.04


@contextmanager
def verifying(inquiry: Inquiry, wanted: bool = True) -> Iterator[None]:
    """Test the target before the budget is spent on it, and afterwards all that the answer rests on."""
    if wanted:
        verify(inquiry, FIRST_WORK)
    checked, before = set(inquiry.relied_on), inquiry.spent
    yield
    work = LAST_SHARE * (inquiry.spent - before)
    if wanted and (work > FIRST_WORK or inquiry.relied_on - checked - {"target"}):
        verify(inquiry, max(work, FIRST_WORK))
