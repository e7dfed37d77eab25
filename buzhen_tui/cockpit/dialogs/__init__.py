"""Screens that ask something. None is imported before it is needed."""
