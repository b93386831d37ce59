"""Describing models: summaries, dynamic regions, readiness for a runtime, and differences."""
