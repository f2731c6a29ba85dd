"""What the operator does from the terminal: set up, serve, inspect, decide, back up."""
