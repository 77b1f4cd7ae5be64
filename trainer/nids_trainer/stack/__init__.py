"""Fits stage 1's members, their join and stage 2 into a run."""
