"""Fixed rules, for the attacks that protocol facts decide. docs/rules.md describes each."""

from nids_plugin.detector.rules.rule_set import Rules

__all__ = ["Rules"]
