"""The user's tree: baselines, diffs, undo, worktrees and the files under .bu-zhen."""
