"""Stock Hudi, driven through PySpark."""
