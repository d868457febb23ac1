"""From trajectories to distances, mixing times and checks. Everything here returns plain data."""

from .checks import CheckReport, check
from .curves import tv_curve
from .distances import chi_squared, hellinger_distance, kl_divergence, separation, tv_distance
from .hitting import HittingTime, hitting_time, return_time, stationary_probability
from .law_tables import Law, StationaryLaw
from .laws import law_at, stationary_law
from .mixing import mixing_time, mixing_times
from .refutation import Refuted
from .results import Curve, Interval, MixingTime, Result
from .sampling import Sample, sample

__all__ = [
    "CheckReport",
    "Curve",
    "HittingTime",
    "Interval",
    "Law",
    "MixingTime",
    "Refuted",
    "Result",
    "Sample",
    "StationaryLaw",
    "check",
    "chi_squared",
    "hellinger_distance",
    "hitting_time",
    "kl_divergence",
    "law_at",
    "mixing_time",
    "mixing_times",
    "return_time",
    "sample",
    "separation",
    "stationary_law",
    "stationary_probability",
    "tv_curve",
    "tv_distance",
]
