"""Choosing channels, switching them off and cutting them out."""
