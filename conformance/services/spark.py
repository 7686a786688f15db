"""Stories of spark."""
