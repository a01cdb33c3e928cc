"""Types, errors, seeds and the plugin registry. Imports nothing else from longrule."""
