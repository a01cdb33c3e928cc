"""Other tools' files, read and written; and settings files."""
