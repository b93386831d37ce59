"""Running two models on the same inputs."""

from .blame import first_bad_step
from .closeness import measure
from .reference import Reference, Trial
from .samples import Extra
from .subjects import Adapter, Run, Subject, inner_values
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
