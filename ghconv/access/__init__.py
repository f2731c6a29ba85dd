"""Says who a person is to ghconv, and what a turn on their behalf may touch."""
