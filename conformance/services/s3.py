"""Stories of s3."""
