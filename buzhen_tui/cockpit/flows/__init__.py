"""What each action does, from its key to the engine's reply."""
