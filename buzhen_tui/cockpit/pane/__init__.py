"""opencode's own TUI on a lane, in a pty."""
