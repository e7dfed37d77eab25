"""One file for each workflow, all on the engine's one primitive."""
