"""Why an interval for a mixing time is not tighter, and what would help, in words."""

import math

from .bracketing import Bracketing
from .pursuit import Pursuit, is_tight


def advice(bracketing: Bracketing, eps: float) -> list[str]:
    """The sentences for the answer about `eps`; none if it meets the tolerance."""
    low, high = bracketing.evidence.ends(eps)
    if is_tight(low, high, bracketing.rtol):
        return []
    if high == math.inf:
        methods, pursuits = bracketing.methods, [p for p in bracketing.pursuits if p.eps >= eps and p.reading]
        if obstacle := methods.obstacle(eps):
            return [f"It does not mix: {obstacle}."]
        hints = [f"Some starts never mix: {methods.chain.obstacle}."] if methods.chain.obstacle else []
        if (
            methods.chain.target is None
            and not methods.is_worst
            and not any(p.probe.is_full for p in pursuits)
        ):
            hints.append(
                "With no target, the lower end from one start is weak: state it, or ask for the worst."
            )
        return _why_no_upper_end(bracketing, pursuits) + hints
    probe = bracketing.probe_behind(bracketing.evidence.latest(eps)[1])
    if probe is None or not probe.is_full:
        return ["The two ends come from different methods, so the interval may stay wide at any budget."]
    if high - low == 1:
        return [f"The distance at time {low:,} is too close to {eps:g} to tell on which side it lies."]
    return ["The budget ran out before the interval was within rtol; a larger one would narrow it."]


def _why_no_upper_end(bracketing: Bracketing, pursuits: list[Pursuit]) -> list[str]:
    methods, uncrossed = bracketing.methods, [pursuit for pursuit in pursuits if pursuit.centre is None]
    if methods.feature is not None:
        return [f"Only the feature {methods.feature.name} was watched, and that gives no upper bound."]
    capped = []
    if any(pursuit.horizon >= bracketing.max_steps for pursuit in uncrossed):
        capped = [
            f"The horizon was capped at max_steps = {bracketing.max_steps:,}; raise it to look further."
        ]
    for pursuit in uncrossed:
        if obstacle := pursuit.obstacle or pursuit.probe.obstacle(pursuit.horizon):
            return [f"It did not mix: {obstacle}.", *capped]
    if capped:
        return capped
    unmet = [
        f"The {p.probe.method.partition(', from')[0]} had not met by time {p.horizon:,}."
        for p in uncrossed
        if not p.probe.bounds_below
    ]
    if not pursuits or any(pursuit.probe.bounds_below for pursuit in uncrossed):
        return [
            *unmet,
            "The budget ran out first. A larger one would look further; lazy(chain) cures a period.",
        ]
    if methods.needs_all:
        remedies = (
            "give a start, raise the budget, or declare an order, a bounding chain or same_from_every_start"
        )
        return [*unmet, f"Nothing bounds every start within the budget: {remedies}."]
    return [*unmet, "An upper bound needs a larger budget, or exact samples and a coupling that meets."]
