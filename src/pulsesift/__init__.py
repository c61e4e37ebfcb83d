"""Find fast radio bursts in raw telescope files."""
