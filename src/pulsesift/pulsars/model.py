"""Run a trained CFHAPNet."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pulsesift.errors import InputError
from pulsesift.network import open_network
from pulsesift.pulsars.decide import DECISIONS, decide, where_present
from pulsesift.pulsars.inputs import SHAPES

SHIPPED = Path(__file__).with_name("weights") / "screen.onnx"
OUTPUTS = ("heads", "features")
METADATA_KEY = "pulsesift.screen"
"""Under which the ONNX file holds, as JSON, its `design`, its views' `accuracies` and its `centres`."""


@dataclass(frozen=True)
class Verdict:
    score: float
    heads: NDArray[np.floating]
    """(head,): see `HEADS`. NaN where a head lacks its views."""
    features: NDArray[np.floating]
    """(feature,): what the joint head judged."""


@dataclass(frozen=True)
class Model:
    session: Any
    about: dict[str, Any]
    """See `METADATA_KEY`."""
    decision: str

    @classmethod
    def load(cls, path: Path | None = None, decision: str | None = None) -> "Model":
        """By default the shipped one, deciding in the way that its preset does."""
        if decision not in (None, *DECISIONS):
            raise InputError(f"the decision must be {' or '.join(DECISIONS)}, not {decision!r}")
        session = open_network(path or SHIPPED)
        metadata = session.get_modelmeta().custom_metadata_map.get(METADATA_KEY)
        if not metadata or {entry.name: tuple(entry.shape[1:]) for entry in session.get_inputs()} != SHAPES:
            raise InputError(f"{path}: not a screening model, as written by `pulsesift train screen`")
        about = json.loads(metadata)
        return cls(session, about, decision or about["design"]["decision"])

    def judge(self, candidates: Sequence[Mapping[str, NDArray[np.float32]]]) -> list[Verdict]:
        """Each candidate is the `inputs` that `prepare` gave."""
        if not candidates:
            return []
        if len(candidates) == 1:
            # A batch of one is rounded differently, and a score must not depend on its company.
            return self.judge([*candidates, *candidates])[:1]
        inputs = {name: np.stack([candidate[name] for candidate in candidates]) for name in SHAPES}
        heads, features = self.session.run(OUTPUTS, inputs)
        if not np.isfinite(heads).all():
            raise InputError("the model gives scores that are not numbers; train it again")
        heads = where_present(heads, inputs["present"])
        scores = decide(heads, self.about["accuracies"], self.decision).tolist()
        return [Verdict(*parts) for parts in zip(scores, heads, features, strict=True)]
