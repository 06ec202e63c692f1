"""Parses, checks and streams the model's answer."""
