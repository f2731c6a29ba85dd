"""Lets the agent search code, change it, run it, commit it, and open a pull request for it."""
