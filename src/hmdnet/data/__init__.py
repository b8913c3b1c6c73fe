"""From a labelled folder to the store that training maps from disk."""
