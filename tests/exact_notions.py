"""Exact hitting times, divergences and spectra of an `Exact` chain, from their definitions."""

import itertools

import numpy as np


def contains(result, truth):
    return bool(np.all((result.low <= truth + 1e-9) & (truth <= result.high + 1e-9)))


def misses(results, truth):
    """The largest number of results, over times and sides, whose end is wrong."""
    too_high = np.sum([result.low > truth + 1e-9 for result in results], axis=0)
    too_low = np.sum([result.high < truth - 1e-9 for result in results], axis=0)
    return max(np.max(too_high), np.max(too_low))


def _outside(truth, is_goal):
    return truth.matrix.toarray() * np.array([not is_goal(state) for state in truth.states])


def hitting_times(truth, is_goal):
    """From each state, the mean first t ≥ 1 in the goal."""
    size = len(truth.states)
    return np.linalg.solve(np.eye(size) - _outside(truth, is_goal), np.ones(size))


def survival(truth, is_goal, times):
    """P(τ > t), as `[time, start]`."""
    outside = _outside(truth, is_goal)
    return np.array([np.linalg.matrix_power(outside, t).sum(axis=1) for t in times])


def divergence(kind, p, q):
    if kind == "kl":
        return sum(a * np.log(a / b) for a, b in zip(p, q, strict=True) if a)
    if kind == "chi_squared":
        return (p**2 / q).sum() - 1
    if kind == "hellinger":
        return np.sqrt(max(0, 1 - np.sqrt(p * q).sum()))
    return (1 - p / q).max()


def divergences(truth, kind, times, start=None):
    laws = list(itertools.islice(truth.laws(start), max(times) + 1))
    return np.array([max(divergence(kind, law, truth.target) for law in laws[t]) for t in times])


def pairwise(truth, times):
    laws = list(itertools.islice(truth.laws(), max(times) + 1))
    return np.array([np.abs(laws[t][:, None] - laws[t]).sum(axis=-1).max() / 2 for t in times])


def relaxation_time(truth):
    return 1 / (1 - np.sort(np.abs(np.linalg.eigvals(truth.matrix.toarray())))[-2])


def autocorrelation_time(truth, statistic):
    """By the fundamental matrix."""
    target, values = truth.target, np.array([statistic(np.array(state), ()) for state in truth.states], float)
    values -= target @ values
    summed = np.linalg.solve(np.eye(len(target)) - truth.matrix.toarray() + target, values)
    return 2 * (target * values) @ summed / (target @ values**2) - 1
