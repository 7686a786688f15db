"""The Hudi releases that judge us, each with the table version that it writes."""

TABLE_VERSION = {"1.2.0": 9, "0.15.0": 6, "1.0.2": 8, "1.1.1": 9}

ALL = ("1.2.0", "0.15.0", "1.0.2")
"""One release for each table version. They write the test tables, and judge a case unless it names its releases."""

WITH_1_1 = (*ALL, "1.1.1")

PREFIX = {**{release: f"v{TABLE_VERSION[release]}_" for release in ALL}, "1.1.1": "hudi111_"}
"""How the names of each release's cases begin."""
