"""Notice the raw files that appear or change under a folder. It polls, since network disks send no events."""

import time
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pulsesift.errors import InputError
from pulsesift.survey.grouping import RAW_DATA
from pulsesift.survey.paths import identity

_RELIST_AFTER_S = (0.5, 2.5)
"""A folder's time stamp can be too coarse to show a second change, so it is listed again after these."""
_OLD_FILES_A_POLL = 32


class Stamp(NamedTuple):
    size: int
    mtime_ns: int
    inode: int

    @classmethod
    def of(cls, path: Path) -> "Stamp | None":
        try:
            status = path.stat()
        except OSError:
            return None
        return cls(status.st_size, status.st_mtime_ns, status.st_ino)


@dataclass
class _Listing:
    stamp: Stamp | None = None
    names: set[str] = field(default_factory=set)
    again_at: list[float] = field(default_factory=list)


class Folder:
    def __init__(
        self, root: Path, fail: Callable[[Path, InputError], None], forgive: Callable[[Path], None]
    ) -> None:
        """`fail` hears of a folder that cannot be listed, and `forgive` of one that can."""
        self._root, self._fail, self._forgive = root, fail, forgive
        self._listings = {root: _Listing()}
        self._places: dict[Hashable, Path] = {identity(root): root}
        self._stamps: dict[Path, Stamp | None] = {}
        self._turns: deque[Path] = deque()

    def poll(self, lively: Iterable[Path]) -> dict[Path, Stamp | None]:
        """The files that are new, changed or gone (None). Those that are not `lively` take turns."""
        paths, folders = list(lively), list(self._listings)
        for folder in folders:
            paths += self._list(folder, folders)
        for _ in range(min(_OLD_FILES_A_POLL, len(self._turns))):
            paths.append(self._turns.popleft())
            if paths[-1] in self._stamps:
                self._turns.append(paths[-1])
        changed = {}
        for path in paths:
            if (stamp := Stamp.of(path)) != self._stamps.get(path):
                self._turns += [path] * (path not in self._stamps)
                changed[path] = self._stamps[path] = stamp
                if not stamp:
                    del self._stamps[path]
        return changed

    def _list(self, folder: Path, folders: list[Path]) -> list[Path]:
        """The wanted files that have come or gone. New subfolders are added to `folders`."""
        listing, stamp, now = self._listings[folder], Stamp.of(folder), time.monotonic()
        if not stamp and folder != self._root:
            return [folder / name for name in self._listings.pop(folder).names]
        if stamp != listing.stamp:
            listing.stamp, listing.again_at = stamp, [now + wait_s for wait_s in _RELIST_AFTER_S]
        elif listing.again_at and now >= listing.again_at[0]:
            del listing.again_at[0]
        else:
            return []
        try:
            names, subfolders = RAW_DATA.listing(folder)
        except InputError as error:
            # A change of permissions leaves the stamp as it was.
            listing.again_at = [now + _RELIST_AFTER_S[0]]
            self._fail(folder, error)
            return []
        self._forgive(folder)
        for path in (folder / name for name in sorted(subfolders)):
            if path not in self._listings and not self._is_watched(place := identity(path)):
                self._places[place], self._listings[path] = path, _Listing()
                folders.append(path)
        changed, listing.names = listing.names.symmetric_difference(names), set(names)
        return [folder / name for name in changed]

    def _is_watched(self, place: Hashable) -> bool:
        """Links are followed, so a folder can turn up inside itself. One that was renamed is new."""
        path = self._places.get(place)
        return path is not None and path in self._listings and identity(path) == place
