"""Settings and summaries as JSON."""

import json
from typing import Any


def as_json(value: object, **layout: Any) -> str:
    """Settings given from Python may be NumPy's scalars."""
    return json.dumps(
        value, default=lambda part: part.item() if hasattr(part, "item") else repr(part), **layout
    )
