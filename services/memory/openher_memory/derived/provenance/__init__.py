"""Finds what came from a message or a fact, so that a removal can take it too."""
