"""Users' files as text, rows and settings, whichever program saved them."""
