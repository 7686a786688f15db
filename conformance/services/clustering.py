"""Stories of clustering."""
