"""Mutation testing of the guards of rewrites."""
