"""Chat APIs, which apply a template of their own."""
