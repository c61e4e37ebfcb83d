"""`search.json`: what was searched, how, and what went wrong."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from pulsesift import __version__
from pulsesift.bursts.settings import Settings
from pulsesift.results.records import SearchResult
from pulsesift.results.tables import write_whole

OPENING = b'{\n  "program": "pulsesift",'


def write_summary(path: Path, result: SearchResult, settings: Settings, mask_names: Sequence[str]) -> None:
    """`mask_names` holds the saved mask of each stream."""
    model = {"name": settings.model.name, "sha256": hashlib.sha256(settings.model.read_bytes()).hexdigest()}
    streams = [
        {
            "files": [str(file) for file in stream.files],
            "duration_s": stream.observation.duration_s,
            "unsearched": stream.unsearched,
            "mask": mask_name,
        }
        for stream, mask_name in zip(result.streams, mask_names, strict=True)
    ]
    summary = {
        "program": "pulsesift",
        "version": __version__,
        "settings": vars(settings) | {"model": model},
        "bursts": len(result.bursts),
        "rejected": len(result.rejected),
        "sources": len(result.sources),
        "streams": streams,
        "warnings": result.warnings,
        "errors": result.errors,
    }
    # Settings given from Python may be NumPy's scalars.
    text = json.dumps(
        summary, indent=2, default=lambda value: value.item() if hasattr(value, "item") else repr(value)
    )
    write_whole(path, f"{text}\n")
