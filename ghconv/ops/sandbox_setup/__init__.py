"""Works out a repository's `[sandbox]` table, proves it, and writes it. `steps.py` has the order."""
