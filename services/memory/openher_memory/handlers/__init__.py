"""The top layer: what memory does on each event, query and command.

Handlers load and decide. `commit.py` saves each decision and sends what follows from it, and
`scrubbing.py` carries a redaction to derived data. Imports go one way: handlers, scrubbing, commit.
"""
