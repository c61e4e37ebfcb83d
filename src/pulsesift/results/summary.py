"""`search.json`: what was searched, how, and what went wrong."""

from collections.abc import Sequence
from pathlib import Path

from pulsesift.bursts.settings import Settings
from pulsesift.disk import write_whole
from pulsesift.pinned import Pinned
from pulsesift.results.json_text import as_json
from pulsesift.results.records import SearchResult
from pulsesift.version import __version__

OPENING = b'{\n  "program": "pulsesift",'


def write_summary(path: Path, result: SearchResult, settings: Settings, mask_names: Sequence[str]) -> None:
    """`mask_names` holds the saved mask of each stream."""
    model = {"name": settings.model.name, "sha256": Pinned.of(settings.model).sha256}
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
    write_whole(path, f"{as_json(summary, indent=2)}\n")
