"""The only code that knows opencode: one port, and an adapter and a relay for each line."""
