"""The `hmdnet` command."""
