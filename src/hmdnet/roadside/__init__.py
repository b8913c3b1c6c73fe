"""`hmdnet watch`: from a camera's frames to one event for each hazmat vehicle."""
