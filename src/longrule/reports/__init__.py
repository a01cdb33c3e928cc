"""A result as words, tables and files."""
