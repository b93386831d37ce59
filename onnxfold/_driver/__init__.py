"""`simplify`, `inspect` and `compare`, and the phases of a run."""
