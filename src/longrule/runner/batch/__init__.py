"""Samples that go to a vendor in batches, and are collected by a later command."""
