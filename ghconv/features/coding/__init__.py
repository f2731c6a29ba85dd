"""What the agent does with code: it searches and changes it, runs it, and commits it."""
