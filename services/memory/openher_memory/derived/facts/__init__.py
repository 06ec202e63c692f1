"""Her notes: facts, wishes, open loops, episodes, her own life and a summary."""
