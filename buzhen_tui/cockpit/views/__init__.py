"""What the detail area shows of a lane or a run."""
