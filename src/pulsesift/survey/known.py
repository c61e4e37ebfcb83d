"""Name the known source that a pulse or a fold comes from."""

from pulsesift.formats.catalogue import Catalogue
from pulsesift.results.ranking import Screened
from pulsesift.results.records import Pulse


def name_of_pulse(catalogue: Catalogue, pulse: Pulse) -> str:
    return ""


def name_of_fold(catalogue: Catalogue, row: Screened) -> str:
    return ""
