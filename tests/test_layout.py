"""Imports point down the list of packages and never in a circle, and only training needs PyTorch."""

import ast
import functools
from graphlib import TopologicalSorter
from pathlib import Path

import pulsesift

ROOT = Path(pulsesift.__file__).parent
LAYERS = (
    ["__main__"],
    ["cli"],
    ["__init__"],
    ["api"],
    ["training"],
    ["review"],
    ["survey"],
    ["results"],
    ["bursts", "pulsars"],
    ["simulate"],
    ["signal"],
    ["formats"],
)
"""Neighbours do not import each other. The single modules at the top of the package lie under them all."""
TRAINING_ONLY = {"torch", "torchvision", "timm", "onnx", "pycocotools"}


def file_of(module):
    path = ROOT.parent.joinpath(*module.split("."))
    return next((file for file in (path / "__init__.py", path.with_suffix(".py")) if file.is_file()), None)


@functools.cache
def imports():
    """(file, imported module, whether that happens as the file is imported)"""
    found = []
    for file in ROOT.rglob("*.py"):
        tree = ast.parse(file.read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                found += ((file, name.name, node in tree.body) for name in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{file} has a relative import"
                inner = (f"{node.module}.{name.name}" for name in node.names)
                found += ((file, name if file_of(name) else node.module, node in tree.body) for name in inner)
    return found


def part_of(file):
    return file.relative_to(ROOT).parts[0].removesuffix(".py")


def depth_of(part):
    depth = next((depth for depth, layer in enumerate(LAYERS) if part in layer), len(LAYERS))
    assert depth < len(LAYERS) or not (ROOT / part).is_dir(), f"{part} has no place among the layers"
    return depth


def test_imports_point_down():
    pairs = {(file, file_of(module)) for file, module, _ in imports() if file_of(module)}
    upward = [
        f"{file} imports {target}"
        for file, target in pairs
        if part_of(file) != part_of(target)
        and depth_of(part_of(target)) <= min(depth_of(part_of(file)), len(LAYERS) - 1)
    ]
    assert len(pairs) > 500 and not upward


def test_no_modules_import_each_other():
    order = TopologicalSorter()
    for file, module, is_at_once in imports():
        if is_at_once and (target := file_of(module)) not in (None, file):
            order.add(file, target)
    assert ROOT / "errors.py" in order.static_order()


def test_only_training_needs_its_extra():
    users = {part_of(file) for file, module, _ in imports() if module.split(".")[0] in TRAINING_ONLY}
    assert users == {"training"}
