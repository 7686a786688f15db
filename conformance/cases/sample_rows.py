"""The two schemas that most recipes share: plain trips, and orders with every type."""

import base64
import datetime as dt
from collections.abc import Iterable
from decimal import Decimal

from conformance.rows import Row

EPOCH = dt.datetime(2024, 3, 1)
CITIES = ["Zürich", "São Paulo", "東京", "Москва", "القاهرة", "Oslo 🚲", 'a "quoted"\tname\n', ""]
TRIPS = (
    "id string not null, ts long not null, city string, fare double, riders int, note string, region string not null"
)
ORDERS = """id string not null, ts long not null, note string not null, quantity int not null, big long,
    active boolean, ratio float, score double, price decimal(7,2) not null, total decimal(18,4), huge decimal(38,10),
    day date, seen_at timestamp, blob binary, title string,
    items array<struct<sku: string not null, count: int, cost: decimal(9,3)>>, labels map<string, string>,
    address struct<city: string, zip: int not null, geo: struct<lat: double not null, lon: double not null>>,
    region string not null"""


def ids(*spans: tuple[int, ...]) -> list[int]:
    """ids((0, 3), (7, 9)) is 0, 1, 2, 7, 8."""
    return [i for span in spans for i in range(*span)]


def trips(keys: Iterable[int], ts: int, note: str | None, **changes: object) -> list[Row]:
    return [
        {
            "id": f"k{i:04d}",
            "ts": ts,
            "city": CITIES[(i + ts // 100) % len(CITIES)],
            "fare": i + ts / 8,
            "riders": None if i % 7 == 3 else (i + ts // 100) % 5,
            "note": note,
            "region": ("east", "west")[i % 2],
            **changes,
        }
        for i in keys
    ]


def orders(keys: Iterable[int], ts: int, note: str) -> list[Row]:
    return [order(i, ts, note) for i in keys]


def order(i: int, ts: int, note: str) -> Row:
    n = i + ts // 100
    sign = -1 if n % 3 == 0 else 1

    def unless(modulus: int, value: object) -> object:
        return None if n % modulus == 1 else value

    items = [
        {"sku": f"sku-{n}-{k}", "count": None if k == 1 else n + k, "cost": decimal(sign * (n * 1001 + k), 3)}
        for k in range(n % 4)
    ]
    geo = unless(6, {"lat": n / 8, "lon": -n / 16})
    return {
        "id": f"clé-{i:04d}" if i % 10 == 9 else f"o-{i:04d}",
        "ts": ts,
        "note": note,
        "quantity": sign * n,
        "big": unless(5, sign * (2**62 + n)),
        "active": unless(6, n % 2 == 0),
        "ratio": unless(7, n / 4),
        "score": unless(8, sign * n / 3),
        "price": decimal(sign * n * 317, 2),
        "total": unless(9, decimal(sign * (10**18 - n * 7919), 4)),
        "huge": unless(10, decimal(sign * (10**38 - n * 104729) if n % 4 else n % 8, 10)),
        "day": unless(11, (dt.date(1969, 12, 1) + dt.timedelta(days=n * n - 100)).isoformat()),
        "seen_at": unless(12, timestamp(EPOCH + dt.timedelta(days=sign * n * 200, microseconds=n * 1000003))),
        "blob": unless(13, binary(bytes((n * 37 + k * 101) % 256 for k in range(n % 6)))),
        "title": unless(14, CITIES[n % len(CITIES)]),
        "items": unless(5, items),
        "labels": unless(7, {f"größe{k}": None if k == 1 else CITIES[(n + k) % 6] for k in range(n % 3)}),
        "address": unless(9, {"city": unless(4, CITIES[n % 6]), "zip": 1000 + n, "geo": geo}),
        "region": ("apac", "emea", "latam")[i % 3],
    }


def decimal(unscaled: int, scale: int) -> str:
    return format(Decimal(f"{unscaled}e-{scale}"), f".{scale}f")


def timestamp(utc: dt.datetime) -> str:
    return utc.isoformat(timespec="microseconds") + "Z"


def binary(data: bytes) -> str:
    return base64.b64encode(data).decode()
