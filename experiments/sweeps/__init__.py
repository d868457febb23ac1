"""A measure over a grid of parameters: run, stored, resumed and fitted."""

from .growth import Fit, fit
from .running import sweep

__all__ = ["Fit", "fit", "sweep"]
