"""Connections, tables and migrations. Each feature keeps its own queries."""
