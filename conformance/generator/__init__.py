"""Seeded random tables, so that the merge is compared on cases that nobody picked."""
