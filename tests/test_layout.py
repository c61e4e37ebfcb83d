"""Imports point down the list of packages, and only training needs PyTorch."""

import ast
from pathlib import Path

import pytest

import pulsesift

ROOT = Path(pulsesift.__file__).parent
LAYERS = (
    "__main__",
    "cli",
    "__init__",
    "api",
    "training",
    "review",
    "survey",
    "results",
    "bursts",
    "pulsars",
    "simulate",
    "signal",
    "formats",
)
FOUNDATION = (
    "network",
    "barycentre",
    "fold",
    "observation",
    "dispersion",
    "kernel",
    "cache",
    "extras",
    "progress",
    "threads",
    "home",
    "pinned",
    "errors",
)


@pytest.mark.parametrize("path", sorted(ROOT.rglob("*.py")), ids=lambda path: str(path.relative_to(ROOT)))
def test_imports_point_down(path):
    order = LAYERS + FOUNDATION
    layer = path.relative_to(ROOT).parts[0].removesuffix(".py")
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package, *inner = (getattr(node, "module", None) or node.names[0].name).split(".")
            assert package != "torch" or layer == "training"
            if package == "pulsesift" and inner:
                assert order.index(inner[0]) >= order.index(layer), ast.unparse(node)
