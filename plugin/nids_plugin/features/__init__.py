"""Flows to feature rows: the one path that both the trainer and the detector use."""
