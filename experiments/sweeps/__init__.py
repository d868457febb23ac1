"""A measure over a grid of parameters: run, stored, resumed and fitted."""

from .growth import Fit, fit

__all__ = ["Fit", "fit"]
