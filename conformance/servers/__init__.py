"""Real servers that a story starts for itself, on loopback."""
