"""What must hold for a table that Laketender has served."""
