"""Published data sets: their files on the hub, and their rows."""
