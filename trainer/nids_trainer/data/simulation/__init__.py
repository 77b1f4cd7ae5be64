"""Simulated traffic, attacks and ordinary. It trains models, and never scores one."""
