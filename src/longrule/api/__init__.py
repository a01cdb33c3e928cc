"""One function a command. The command line only parses, calls these, and prints."""
