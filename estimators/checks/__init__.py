from ..inquiry import Inquiry


def verify(inquiry: Inquiry, work: float) -> None:
    """Test the target and what `inquiry` relies on with about `work`, and raise `Refuted` if one fails."""
