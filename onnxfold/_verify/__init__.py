"""Running two models on the same inputs."""

from .blame import first_bad_step
from .closeness import measure
from .reference import Reference
from .subjects import Subject
from .verifier import Verifier

__all__ = ["Reference", "Subject", "Verifier", "first_bad_step", "measure"]
