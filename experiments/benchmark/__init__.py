"""The benchmark: suites of rows, each timed through the public interface. `mixtime benchmark` prints them."""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

# The module of each suite, which is a function of that name.
SUITES = {
    "core": "core",
    "threads": "core",
    "models": "wide",
    "newcomers": "wide",
    "curves": "estimation",
    "couplings": "estimation",
    "answers": "estimation",
    "notions": "estimation",
    "redistricting": "gerrychain_peer",
    "startup": "processes",
    "files": "processes",
    "memory": "processes",
}


def suite(name: str) -> Callable[..., Iterator[dict[str, Any]]]:
    """The function that yields a suite's rows. Its docstring says what they hold."""
    return getattr(importlib.import_module(f".{SUITES[name]}", __package__), name)
