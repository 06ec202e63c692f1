"""The middle layer: what is worked out from the conversation."""
