"""Agents, presets and settings: load, validate, choose a model."""
