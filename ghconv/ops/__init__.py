"""Does the work behind the operator's commands: setting up, serving, inspecting, deciding and backing up."""
