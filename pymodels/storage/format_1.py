"""From the text of format 1, which pymodels 0.1.0 wrote, to that of format 2.

Format 1 tagged every container, and kept each result under a function's name and the repr of its arguments.
"""

import ast
import re
from typing import Any

_KINDS = {"scores": "pointwise", "mle": "maximum_likelihood"}  # the rest kept their names
_ARGUMENT = re.compile(r"\(.*?\)|\[.*?\](?= |$)|\S+")
_NULLS = ("same_mean", "different_sds", "one_sample_null", "paired_null", "constant")


def _untagged(value: Any) -> Any:
    match value:
        case {"record": "Refused", "fields": content}:
            return {"refused": _untagged(content)}
        case {"record": _, "fields": content} | {"tuple": content}:
            return _untagged(content)
        case {"dict": content}:
            return {key: _untagged(item) for key, item in content.items()}
        case list():
            return list(map(_untagged, value))
    return value


def _result(key: str, value: Any) -> dict[str, Any]:
    name, _, arguments = key.partition(" ")
    outcome = value if isinstance(value, dict) and "refused" in value else {"value": value}
    parsed = [ast.literal_eval(argument) for argument in _ARGUMENT.findall(arguments)]
    return {"kind": _KINDS.get(name, name), "arguments": parsed, **outcome}


def _observations(old: dict[str, Any]) -> dict[str, Any]:
    x, codes, grouping = old.pop("x"), old.pop("group"), {"name": old.pop("group_name"), "labels": old.pop("labels")}
    covariate = {"name": old.pop("x_name"), "values": x}
    return old | {
        "factors": [grouping | {"codes": codes}] if codes else [],
        "covariates": [covariate] if x else [],
        "units": [],
        "contrast": grouping if old["paired"] else None,
    }


def _fit(old: dict[str, Any]) -> dict[str, Any]:
    record, posterior = old["record"], old["record"].pop("posterior")
    posterior["diagnostics"]["cause"] = "did_not_mix" if posterior["diagnostics"]["problem"] else None
    is_users, (model, *options) = bool(record["stan_data"]), record["name"].split(":")
    record |= {
        "is_users": is_users,
        "has_effect": None if is_users else model not in _NULLS and "pooled" not in options,
        "likelihood": [],
        "observations": record["observations"] and _observations(record["observations"]),
    }
    results = [_result(key, value) for key, value in {"posterior": posterior, **old["results"]}.items()]
    for result in results:
        if result["kind"] == "evidence" and "value" in result:
            result["value"]["method"] = "bridge"  # there was no other
    return {"group": old["group"], "record": record, "results": results}


def migrated(text: Any) -> dict[str, Any]:
    """Both are as JSON parses them."""
    old = _untagged(text)
    if comparison := old["comparison"]:
        comparison["results"] = [_result(key, value) for key, value in comparison["results"].items()]
    return {"fits": list(map(_fit, old["fits"])), "comparison": comparison}
