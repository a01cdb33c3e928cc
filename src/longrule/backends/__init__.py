"""Model calls. A back end sends one request, never truncates, and never retries."""
