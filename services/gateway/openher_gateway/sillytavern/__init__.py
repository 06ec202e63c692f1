"""Reads SillyTavern's chat files."""
