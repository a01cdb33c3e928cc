"""Several models in one table, under one threshold."""
