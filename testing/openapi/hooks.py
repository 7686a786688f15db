"""Puts real ids, paths and URLs into most generated requests, which would otherwise end at the first check."""

import json
import os
import random
from typing import Any

import schemathesis

# Values by the name of a field, and by the start of a route such as /api/v1/tables/{id}.
REAL: dict[str, list[str]] = json.loads(os.environ["FUZZ_VALUES"])
CHANCE = random.Random(os.environ["FUZZ_SEED"])
SHARE_REAL = 0.8
MAX_WAIT_SECONDS = 1


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: "schemathesis.Case[Any]", kwargs: dict[str, Any]) -> None:
    route = case.operation.path
    for name, value in case.path_parameters.items():
        parameter = "{" + name + "}"
        known = REAL.get(route[: route.index(parameter)] + parameter, [])
        # Only the last of a kind may be deleted, so that the others serve the whole run.
        deletes_it = case.method.upper() == "DELETE" and route.endswith(parameter)
        case.path_parameters[name] = mostly(known[-1:] if deletes_it else known, value)
    case.query = with_real_values(case.query)
    case.body = with_real_values(case.body)


def with_real_values(value: Any, name: str = "") -> Any:
    if isinstance(value, dict):
        return {key: with_real_values(field, key) for key, field in value.items()}
    if isinstance(value, list):
        return [with_real_values(item, name) for item in value]
    if name == "wait" and str(value).isdecimal() and int(value) <= 3600:
        return min(int(value), MAX_WAIT_SECONDS)
    return mostly(REAL.get(name, []), value) if isinstance(value, str) else value


def mostly(known: list[str], generated: object) -> object:
    return CHANCE.choice(known) if known and CHANCE.random() < SHARE_REAL else generated
