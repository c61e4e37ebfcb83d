"""Many files: streams, workers, resuming, live searches, beams, known sources and labelled sets."""
