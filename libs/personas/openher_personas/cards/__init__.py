"""Reads character cards, and converts them to personas."""
