"""The Hudi releases that judge us, each with the table version that it writes."""

TABLE_VERSION = {"1.2.0": 9, "0.15.0": 6, "1.0.2": 8}
ALL = tuple(TABLE_VERSION)
