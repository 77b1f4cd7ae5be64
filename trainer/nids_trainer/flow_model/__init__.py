"""Trains and scores models/flow, the model that reads flow.log."""
