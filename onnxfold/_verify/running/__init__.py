"""Running a model, or a copy of it that is changed to show something."""
