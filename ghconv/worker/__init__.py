"""What happens to a stored message, and when."""
