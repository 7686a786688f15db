"""Stories of expiry."""
