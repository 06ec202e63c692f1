"""The optional copy of a conversation in EverOS, and what comes back from it."""
