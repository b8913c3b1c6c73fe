"""Choosing channels and cutting them out."""
