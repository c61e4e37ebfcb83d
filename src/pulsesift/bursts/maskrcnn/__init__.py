"""The `maskrcnn` detector: FRTSearch's own method, which segments sweeps in whole dynamic spectra."""
