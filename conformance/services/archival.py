"""Stories of archival."""
