"""Rules that start work without being asked: what sets them off, their limits, and their turns."""

KIND = "rule"
