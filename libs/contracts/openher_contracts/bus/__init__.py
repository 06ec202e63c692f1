"""What services send each other over NATS. None of it is public."""
