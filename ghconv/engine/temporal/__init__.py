"""Scheduling on several machines. Temporal decides who works on a thread; the store stays the one record."""
