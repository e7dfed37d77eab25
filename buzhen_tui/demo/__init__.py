"""The scripted model and the sample project."""
