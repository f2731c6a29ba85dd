"""Pure decisions: text and values in, values out."""
