"""Notes: short facts and rules that members leave for every later turn and review in one repository."""
