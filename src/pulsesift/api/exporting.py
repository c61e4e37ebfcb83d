"""`pulsesift.export`."""

from collections.abc import Iterable

from pulsesift.api.arguments import PathLike, optional_path, raise_failures
from pulsesift.errors import InputError
from pulsesift.home import home_path
from pulsesift.progress import Progress, silent
from pulsesift.results.export.job import Exported
from pulsesift.results.export.request import Request
from pulsesift.results.export.writers import export_as, require_writable
from pulsesift.results.store import open_store


def export(
    out: PathLike,
    format: str | Iterable[str],
    to: PathLike | None = None,
    *,
    labels: str | Iterable[str] = (),
    snr_min: float | None = None,
    rejected: bool = False,
    data: PathLike | None = None,
    margin_s: float = 0.5,
    role: str = "test",
    ivorn: str | None = None,
    contact_name: str = "",
    contact_email: str = "",
    position_error_deg: float | None = None,
    keep_going: bool = False,
    progress: Progress = silent,
) -> dict[str, Exported]:
    """Write the latest run's candidates in other tools' formats. Returns the outcome of each, by name.

    Parameters
    ----------
    out
        The folder of a search. Its store is only read.
    format
        One or more of presto, heimdall, transientx, your, fetch, filterbank and voevent, for bursts; and
        candyjar, for folded candidates.
    to
        Each format gets a folder in this one, which by default is `out/export`.
    labels
        Take only candidates with these labels: real, known, unsure, interference, noise or unlabelled. By
        default all but interference and noise.
    snr_min
        Take only candidates of this S/N or more.
    rejected
        Also take unlabelled candidates that the search rejected.
    data
        A folder under which to look for the raw files by name, if they have moved.
    margin_s
        What a filterbank cut-out holds before and after the sweep, if that is more than eight widths.
    role
        Of the VOEvents: test, observation or utility.
    ivorn, contact_name, contact_email
        Their author, such as "ivo://institute/instrument".
    position_error_deg
        Their radius of uncertainty, usually half the beam's width.
    keep_going
        List what could not be written in each outcome's `errors`, instead of raising.
    progress
        Called with the name of the task, how much of it is done and how much there is.

    Raises
    ------
    InputError
        If a setting is impossible; or, once all other candidates are written, if any lacked its raw data.
    """
    names, folder = _words(format), home_path(out)
    if not names:
        raise InputError("no format to export to")
    request = Request(
        labels=_words(labels),
        snr_min=None if snr_min is None else float(snr_min),
        rejected=rejected,
        data=optional_path(data),
        margin_s=margin_s,
        role=role.lower(),
        ivorn=ivorn,
        contact_name=contact_name,
        contact_email=contact_email,
        position_error_deg=position_error_deg,
    )
    parent = optional_path(to) or folder / "export"
    with open_store(folder, writes=False) as store:
        for name in names:
            require_writable(store, name)
        results = {name: export_as(store, name, parent / name, request, progress) for name in names}
    raise_failures([error for result in results.values() for error in result.errors], keep_going)
    return results


def _words(given: str | Iterable[str]) -> tuple[str, ...]:
    """Each once, also where one string holds several with commas between."""
    text = given if isinstance(given, str) else ",".join(given)
    return tuple(dict.fromkeys(word.strip().lower() for word in text.split(","))) if text else ()
