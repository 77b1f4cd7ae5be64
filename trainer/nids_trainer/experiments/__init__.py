"""The papers' experiments, as `nids-train reproduce` runs them."""
