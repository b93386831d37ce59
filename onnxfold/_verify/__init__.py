"""Running two models on the same inputs."""

from .inputs.samples import Extra
from .judging.blame import first_bad_step
from .judging.gaps import measure
from .judging.reference import Reference, Trial
from .running.runnable import Adapter, Run, Subject, inner_values
from .verifier import Verifier

__all__ = [
    "Adapter",
    "Extra",
    "Reference",
    "Run",
    "Subject",
    "Trial",
    "Verifier",
    "first_bad_step",
    "inner_values",
    "measure",
]
