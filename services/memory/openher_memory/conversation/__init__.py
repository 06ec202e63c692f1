"""The conversation: its messages, whose turn it is, and the relationship."""
