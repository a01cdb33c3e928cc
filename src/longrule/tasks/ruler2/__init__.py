"""RULERv2: one key, several values and documents, each at four levels."""
