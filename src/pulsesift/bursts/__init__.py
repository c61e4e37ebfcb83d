"""The single-pulse chain, one module a stage."""
