"""The periodicity search: dedispersed series, FFT and FFA, sifting, and folding."""
