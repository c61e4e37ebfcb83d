"""The pyramid on a GPU. Reading, cleaning and searching each run in a thread, a segment ahead of the next."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import cycle

from pulsesift.signal.cuda.clean import Cleaner
from pulsesift.signal.cuda.memory import Buffers
from pulsesift.signal.cuda.ring import open_rings
from pulsesift.signal.cuda.transform import Transform
from pulsesift.signal.cuda.upload import Upload, upload
from pulsesift.signal.mask_log import TileMask
from pulsesift.signal.pyramid import Pyramid, Result, Segment
from pulsesift.signal.ring import Ring
from pulsesift.signal.scratch import Workspace
from pulsesift.signal.transform import Peaks, Window
from pulsesift.threads import Mapper


class CudaPyramid(Pyramid):
    def _allocate(self, memory: Workspace) -> None:
        # A search that failed may have left its threads at work on this memory.
        self._threads = memory.companion(ExitStack)
        self._threads.close()
        self._buffers, self._transform = memory.companion(Buffers), memory.companion(Transform)
        rings = open_rings(self.plan, self._padded_nchan, self._buffers)
        self.rings = list(rings)
        self._samples = rings[0].pool.samples
        by_stage = [self._rings_of(stage) for stage in range(len(self._lengths))]
        self._cleaner = Cleaner(self.plan, by_stage, self._zapped, self._samples, self._buffers)
        self._upload_names = cycle(("even segment", "odd segment"))

    def advance_through(self, search: Callable[[Sequence[Ring]], Result], mapper: Mapper) -> Iterator[Result]:
        def searched(segment: Segment) -> Result:
            return search(
                [ring.written_to(count) for ring, count in zip(self.rings, segment.written, strict=True)]
            )

        with ExitStack() as threads:
            self._threads.push(threads)
            uploads = threads.enter_context(
                _ahead((each, self._upload(each, mapper)) for each in self._segments)
            )
            cleaned = threads.enter_context(
                _ahead((each, self._cleaner.clean(each, data, mapper)) for each, data in uploads)
            )
            results = threads.enter_context(_ahead((each, masks, searched(each)) for each, masks in cleaned))
            for segment, masks, result in results:
                self._publish(segment, masks)
                yield result

    def find_peaks(self, windows: Sequence[Window], mapper: Mapper) -> Iterable[Peaks]:
        return self._transform.find_peaks(self._samples, windows)

    def _clean(self, segment: Segment, mapper: Mapper) -> list[TileMask]:
        return self._cleaner.clean(segment, self._upload(segment, mapper), mapper)

    def _upload(self, segment: Segment, mapper: Mapper) -> Upload:
        return upload(self._source, segment.tiles[0], self._buffers, next(self._upload_names), mapper)


@contextmanager
def _ahead(items: Iterator[Result]) -> Iterator[Iterator[Result]]:
    """The same items, each made in another thread while the one before it is in use."""

    def taken() -> Iterator[Result]:
        coming = thread.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = thread.submit(next, items, None)
            yield item

    with ThreadPoolExecutor(1) as thread:
        yield taken()
