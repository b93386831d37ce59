"""Evaluating what is constant."""
