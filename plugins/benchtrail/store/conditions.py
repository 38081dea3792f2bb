"""Conditions of a selection as SQL on the view `history`. What users typed goes in as parameters, never as SQL."""

import re
from collections.abc import Sequence

from benchtrail.model.labels import names_commit
from benchtrail.model.selection import FIELDS, Condition

_SHORTEST_COMMIT = 6


def pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")


def field_sql(key: str, parameters: list[object]) -> str:
    if key in FIELDS:
        return f"coalesce({key}::VARCHAR, '')"
    parameters += [pointer(key)] * 2
    return "coalesce(json_extract_string(dimensions, ?), json_extract_string(context, ?), '')"


def condition_sql(condition: Condition, parameters: list[object], spellings: Sequence[str] = ()) -> str:
    key, value, operator = condition.key, condition.value, condition.operator
    field = field_sql(key, parameters)
    if operator[0] in "<>":
        parameters.append(float(value))
        return f"coalesce(try_cast({field} AS DOUBLE) {operator} ?, false)"
    negation = "NOT " if operator == "!=" else ""
    if key == "id" and operator == "=" and "*" not in value:  # Only a bare column is tested before the rest is read.
        parameters.append(value)
        return "id = ?"
    if spellings:
        parameters += spellings
        return f"{field} {negation}IN ({', '.join('?' * len(spellings))})"
    if names_commit(key) and re.fullmatch(rf"[0-9a-fA-F]{{{_SHORTEST_COMMIT},}}", value):
        # Either may be the shorter.
        rest = (
            "".join(f"(?:{digit}" for digit in value[_SHORTEST_COMMIT:]) + ".*" + ")?" * (len(value) - _SHORTEST_COMMIT)
        )
        parameters.append(f"(?i){value[:_SHORTEST_COMMIT]}{rest}")
        return f"{negation}regexp_full_match({field}, ?)"
    parameters.append(re.sub(r"([%_\\])", r"\\\1", value).replace("*", "%"))
    return f"{field} {negation}LIKE ? ESCAPE '\\'"
