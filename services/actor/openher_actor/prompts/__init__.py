"""Builds the prompt for her reply."""
