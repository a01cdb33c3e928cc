"""Replicas of a model as Ray actors. They make prompts and answer them; the driver decides and writes."""
