"""The two sides agree, or the manual says why not."""

from tests.peers.sides import differences
from tests.support.pages import CHECKOUT


def require_agreement(theirs, ours, documented=""):
    """`documented` are words of the manual's entry for a difference. That difference must then still be there."""
    found = list(differences(theirs, ours))
    if documented:
        assert found, "the two now agree: remove the entry from the manual"
        assert documented in " ".join((CHECKOUT / "docs" / "application.md").read_text().split()), found
    else:
        assert not found, "\n".join(found)
