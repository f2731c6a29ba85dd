"""The tools that read, open, label and update issues, and comment on them."""
