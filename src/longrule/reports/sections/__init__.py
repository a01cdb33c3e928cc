"""The sections of a report. Each takes a run, and gives None where it has nothing to show."""
