"""Refusing a request that cannot fit in memory, before it allocates."""

from functools import cache

import psutil


class TooLarge(MemoryError, ValueError):
    """A request needs more memory than the machine has."""


@cache
def physical_memory() -> int:
    """The machine's memory in bytes."""
    return psutil.virtual_memory().total


def require_memory(size: float, what: str, way_out: str) -> None:
    """Raise `TooLarge` if `what`, of `size` bytes, would take most of the machine's memory."""
    if size > 0.75 * physical_memory():
        raise TooLarge(
            f"{what} would take {size / 2**30:,.1f} GiB, and this machine has "
            f"{physical_memory() / 2**30:,.1f} GiB: {way_out}"
        )
