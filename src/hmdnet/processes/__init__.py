"""Keeping processes in order: none outlives its reason, and one pipeline runs at a time."""
