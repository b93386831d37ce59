"""The dnn module of OpenCV 5."""
