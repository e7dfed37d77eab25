"""The Textual cockpit. It shows what the engine says and decides nothing."""
