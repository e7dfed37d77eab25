"""The messages on the engine's socket, and the client."""
