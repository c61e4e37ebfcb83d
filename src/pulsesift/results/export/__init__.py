"""Candidates from the store, in other tools' formats. To add one, list its writer in `writers`."""
