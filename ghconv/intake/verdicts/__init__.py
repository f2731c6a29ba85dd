"""Decides what each event asks for, and why."""
