"""Screens every message for a crisis or a minor, before any model or limit sees it."""
