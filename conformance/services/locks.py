"""Stories of locks."""
