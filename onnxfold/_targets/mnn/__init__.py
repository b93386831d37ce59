"""MNN, through its converter."""
