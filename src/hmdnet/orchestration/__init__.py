"""What the Prefect flows are made of, and the servers that `hmdnet up` runs for them."""
