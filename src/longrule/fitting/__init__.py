"""Turning a draft into a prompt of the right length."""
