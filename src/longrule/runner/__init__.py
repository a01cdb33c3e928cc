"""Planning a run, making its samples, and sending them to the model."""
