"""The verbs of the public API. Each has a module, so that none waits for the others' imports."""
