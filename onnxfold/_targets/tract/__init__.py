"""tract, through its Python API."""
