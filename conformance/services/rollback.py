"""Stories of rollback."""
