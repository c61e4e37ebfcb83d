"""Screen folded pulsar candidates with CFHAPNet."""
