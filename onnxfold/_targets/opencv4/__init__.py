"""The dnn module of OpenCV 4."""
