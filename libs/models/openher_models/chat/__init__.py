"""Chat models: one interface, over hosted providers or a local engine."""
