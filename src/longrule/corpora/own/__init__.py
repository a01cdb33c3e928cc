"""The user's own documents and questions: `--haystack` and `--qa`."""
