"""Lanes: the gate, slots, file ownership and the journal."""
