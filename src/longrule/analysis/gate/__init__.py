"""The paired, sequential test behind `gate`. It bets as `find` does, on the difference of two models' scores."""
