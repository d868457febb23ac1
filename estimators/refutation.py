"""The error that an estimator raises instead of giving a number about a wrong chain."""


class Refuted(ValueError):
    """Simulation contradicts the chain's target, or a declaration that the answer would rest on."""
