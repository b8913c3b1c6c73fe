"""What a vehicle carries, from the numbers on its markers."""
