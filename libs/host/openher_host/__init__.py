"""Starts, stops and looks after the services: wiring, the private NATS server, backups."""
