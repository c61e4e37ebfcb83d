"""Search data as they arrive, through a pipe or in a folder."""
