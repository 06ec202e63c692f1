"""What she has learned of the user: facts, open loops and a summary."""
