"""From trajectories to distances, mixing times and checks. Everything here returns plain data."""

from .curves import tv_curve
from .mixing import mixing_time, mixing_times
from .refutation import Refuted
from .results import Curve, Interval, MixingTime, Result

__all__ = [
    "Curve",
    "Interval",
    "MixingTime",
    "Refuted",
    "Result",
    "mixing_time",
    "mixing_times",
    "tv_curve",
]
