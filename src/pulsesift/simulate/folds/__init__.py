"""Folded candidates as a periodicity search leaves them: pulsars, and all that passes for one."""

from pulsesift.simulate.folds.candidates import KINDS, inject_pulsar, random_candidate, random_labelled

__all__ = ["KINDS", "inject_pulsar", "random_candidate", "random_labelled"]
