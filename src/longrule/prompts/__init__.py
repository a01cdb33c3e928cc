"""From a key to a sample: the sources of samples, the length fitter, and the framing for a model."""
