"""From flagged flows to notices."""
