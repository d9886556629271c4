"""An entry's settings in Memory Books' format, which its profiles and side prompts share."""

from lorewright.formats.items import choice, clamped, inverted
from lorewright.jsontext import JsonObject, as_index
from lorewright.text.strings import well_formed

_ACTIVATIONS = {"link": "vectorized", "blue": "constant", "green": "keyword"}
_POSITIONS = (0, 1, 2, 3, 5, 6, 7)
_SWITCHES = {
    "preventRecursion": "prevent_recursion",
    "delayUntilRecursion": "delay_until_recursion",
    "ignoreBudget": "ignore_budget",
}


def read_entry_settings(theirs: JsonObject) -> JsonObject:
    """Read an entry's settings. A value out of range becomes the one that Memory Books would use."""
    position, order_mode = as_index(theirs.get("position")), theirs.get("orderMode")
    return {
        "activation": choice(_ACTIVATIONS, theirs.get("constVectMode"), "vectorized"),
        "position": position if position in _POSITIONS else 0,
        "outlet_name": well_formed(theirs.get("outletName")),
        "order_mode": order_mode if order_mode in ("manual", "reverse") else "auto",
        "order_value": clamped(theirs.get("orderValue"), 0, 9999, 100),
        "reverse_start": clamped(theirs.get("reverseStart"), 100, 9999, 9999),
        **{ours: theirs[name] for name, ours in _SWITCHES.items() if theirs.get(name) is not None},
    }


def write_entry_settings(ours: JsonObject) -> JsonObject:
    return {
        "constVectMode": inverted(_ACTIVATIONS)[ours["activation"]],
        "position": ours["position"],
        **({"outletName": ours["outlet_name"]} if ours["outlet_name"] else {}),
        "orderMode": ours["order_mode"],
        "orderValue": ours["order_value"],
        "reverseStart": ours["reverse_start"],
        **{theirs: ours[name] for theirs, name in _SWITCHES.items()},
    }
