"""A terminal cockpit for running several opencode agents at once."""

__version__ = "0.2.0"
