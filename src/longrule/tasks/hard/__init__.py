"""Tasks beyond RULER's 13. All are wholly generated, and none needs a download."""
