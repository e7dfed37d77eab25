"""The rules on paths and commands, and the shell sandbox."""
