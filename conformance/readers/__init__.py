"""Readers that share no code with Hudi's Java, as further judges of what we write."""
