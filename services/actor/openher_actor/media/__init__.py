"""Her voice messages and photos."""
