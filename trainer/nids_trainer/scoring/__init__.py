"""Scores a model by its verdicts on flows, and by the notices that it leads to."""
