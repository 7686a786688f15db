"""Stories of metadata."""
