"""The chat model that runs on this machine, for those who have no key."""
