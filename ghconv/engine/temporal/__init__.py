"""Schedules work on several machines. Temporal decides who works on a thread; the store is the record."""
