"""Say when the search falls behind its data, and when it has caught up."""

from pulsesift.survey.live.journal import Journal

LATE_S = 3.0


class Pace:
    def __init__(self, journal: Journal) -> None:
        self._journal, self._said_s = journal, 0.0

    def note(self, behind_s: float) -> None:
        """Warns anew whenever the delay has doubled."""
        if behind_s > max(LATE_S, 2 * self._said_s):
            self._said_s = behind_s
            self._journal.warn(
                f"the search is {behind_s:.1f} s behind the data, so reports are late, though nothing is "
                "skipped; more cores or a lower --dm-max would help"
            )
        elif self._said_s and not behind_s:
            self._said_s = 0.0
            self._journal.warn("the search has caught up with the data")
