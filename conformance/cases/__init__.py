"""The recipes of the tables in fixtures/tables."""
