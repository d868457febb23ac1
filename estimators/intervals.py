"""Confidence limits that hold at every sample size. `level` is the chance that one limit is wrong."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


def binomial_low(hits: Any, trials: Any, level: float) -> NDArray[np.float64]:
    """The lower limit of Clopper and Pearson (1934) for a probability."""
    from scipy.special import betaincinv

    hits = np.asarray(hits, np.float64)
    return np.where(hits > 0, betaincinv(np.maximum(hits, 1), trials - hits + 1, level), 0.0)


def binomial_high(hits: Any, trials: Any, level: float) -> NDArray[np.float64]:
    """The upper limit of Clopper and Pearson for a probability."""
    return 1 - binomial_low(trials - np.asarray(hits), trials, level)


def deviation(level: float, *sample_sizes: int) -> float:
    """How far below its mean a quantity may fall, if a draw of a sample of size n moves it by at most 1/n.

    This is McDiarmid's (1989) inequality, for independent samples of the given sizes.
    """
    return math.sqrt(-math.log(level) * sum(1 / size for size in sample_sizes) / 2)


def round_share(j: int) -> float:
    """The share of an error level for round j = 1, 2, … of any number of them. The shares sum to 1."""
    return 4 / ((j + 3) * (j + 4))
