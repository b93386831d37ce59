"""What the models are run on: the test data of the user, or generated inputs."""
