"""Users' own rules: the builder that they get, the decorators that make them, and their files."""
