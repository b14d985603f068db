"""Work that happens without being asked: on a schedule, or when a watched message arrives."""
