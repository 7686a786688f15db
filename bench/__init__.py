"""Times Laketender against Hudi on Spark."""
