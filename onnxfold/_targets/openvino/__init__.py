"""OpenVINO, on its CPU device."""
