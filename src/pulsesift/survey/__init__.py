"""Many files: grouping them into streams and containing failures."""
