"""Finding what is relevant, by keyword and by meaning."""
