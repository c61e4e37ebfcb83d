"""The formats, and one export in one of them."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from pulsesift.errors import InputError
from pulsesift.extras import require_extra
from pulsesift.progress import Progress
from pulsesift.results.export.choosing import chosen_ids
from pulsesift.results.export.destination import destination
from pulsesift.results.export.job import Exported, Job
from pulsesift.results.export.request import Request, require_one_of
from pulsesift.results.store import Store


@dataclass(frozen=True)
class _Writer:
    module: str
    """Imported when it is used, as some need h5py or Matplotlib."""
    function: str
    kind: str = "bursts"
    holds_data: bool = False
    """Its files may be all that is left of the raw data, so a later export removes none."""


_WRITERS = {
    "presto": _Writer("lists", "write_presto"),
    "heimdall": _Writer("lists", "write_heimdall"),
    "transientx": _Writer("lists", "write_transientx"),
    "your": _Writer("your", "write_your"),
    "fetch": _Writer("fetch", "write_fetch", holds_data=True),
    "filterbank": _Writer("cutouts", "write_cutouts", holds_data=True),
    "voevent": _Writer("voevent", "write_voevents"),
    "candyjar": _Writer("candyjar", "write_candyjar", kind="pulsars"),
}
_MAKERS = {"bursts": "search", "pulsars": "periodic, fold or screen"}


def require_writable(store: Store, name: str) -> None:
    require_one_of("format", name, tuple(_WRITERS))
    if name == "fetch":
        require_extra("hdf5", "the fetch format", "h5py")
    kind = _WRITERS[name].kind
    if not store.db.execute("SELECT 1 FROM inputs WHERE kind = ? AND place IS NOT NULL", [kind]).fetchone():
        raise InputError(f"{store.folder}: holds no results of {_MAKERS[kind]}, which {name} is a format for")


def export_as(store: Store, name: str, folder: Path, request: Request, progress: Progress) -> Exported:
    writer = _WRITERS[name]
    write = getattr(import_module(f"{__package__}.{writer.module}"), writer.function)
    with destination(folder) as target:
        job = Job(store, request, target, chosen_ids(store, writer.kind, request), progress)
        write(job)
        # An export that achieved nothing leaves the last one as it was.
        files, kept = ([], 0) if job.errors and not job.written else target.publish(writer.holds_data)
    if kept:
        job.warnings.append(f"{folder}: also holds {kept} from earlier exports; cut-outs are never deleted")
    warnings, errors = (tuple(dict.fromkeys(lines)) for lines in (job.warnings, job.errors))
    return Exported(name, folder, job.written, tuple(files), warnings, errors)
