"""Judges Laketender with stock Apache Hudi on Spark, and writes the test tables."""
