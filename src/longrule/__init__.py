"""Measure how much of its context window a language model can really use."""
