"""Run a benchmark's parts, or those that `--only` names."""

import argparse
import tempfile
from pathlib import Path


def parser_for(description, parts):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--only", choices=[part.__name__ for part in parts], action="append")
    return parser


def run_parts(parts, only, *arguments):
    """Each is given one temporary folder, which they share, and then `arguments`."""
    named = {part.__name__: part for part in parts}
    with tempfile.TemporaryDirectory() as folder:
        for name in only or named:
            named[name](Path(folder), *arguments)
