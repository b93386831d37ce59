"""Putting right what old and careless exporters wrote."""
