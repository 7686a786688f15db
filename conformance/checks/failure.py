"""How a check ends when it does not pass."""


class CheckFailed(Exception):
    pass


class NotApplicable(Exception):
    """The step has no meaning for this table, such as data skipping on a table without rows."""


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise CheckFailed(otherwise)
