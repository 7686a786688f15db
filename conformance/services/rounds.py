"""Stories of rounds."""
