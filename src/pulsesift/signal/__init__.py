"""Cleaning and the dispersion transform, with their kernels."""
