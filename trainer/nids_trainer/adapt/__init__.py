"""Fits a model to one site: `survey` reads its logs, `retrain` learns, and `recall` checks."""
