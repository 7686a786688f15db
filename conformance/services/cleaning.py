"""Stories of cleaning."""
