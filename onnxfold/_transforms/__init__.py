"""The changes that are made to graphs, with a folder for each phase."""
