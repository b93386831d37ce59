"""What is done to graphs, a folder for each phase."""
