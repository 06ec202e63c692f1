"""The HTTP interface.

A route function's name and docstring, and its models' names, are published in `/openapi.json`.
"""
