"""From trajectories to distances, mixing times and checks. Everything here returns plain data."""

from .curves import tv_curve
from .distances import chi_squared, hellinger_distance, kl_divergence, separation, tv_distance
from .hitting import HittingTime
from .law_tables import Law, StationaryLaw
from .mixing import mixing_time, mixing_times
from .refutation import Refuted
from .results import Curve, Interval, MixingTime, Result

__all__ = [
    "Curve",
    "HittingTime",
    "Interval",
    "Law",
    "MixingTime",
    "Refuted",
    "Result",
    "StationaryLaw",
    "chi_squared",
    "hellinger_distance",
    "kl_divergence",
    "mixing_time",
    "mixing_times",
    "separation",
    "tv_curve",
    "tv_distance",
]
