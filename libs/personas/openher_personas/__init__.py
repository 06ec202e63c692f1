"""Personas as files: the built-in ones, the SOUL.md format and character cards."""
