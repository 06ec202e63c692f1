"""The top layer: what memory does on each event, query and command."""
