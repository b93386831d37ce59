"""Repairs of what old or faulty exporters wrote."""
