"""Self-hosted servers, which get our own templating so that the prefix is truly continued."""
