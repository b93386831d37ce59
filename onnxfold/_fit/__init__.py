"""Learning from a real runtime what it refuses or miscomputes. `_driver/fitting.py` has the loop.

examples    the inputs on which a result is tried
parts       tiny models, made of some nodes of the result
trials      running a model there and judging it, within a bound on runs and time
versions    finding an opset or an IR version that is too new
evidence    the forms that failed and those that worked, and what to deny for them
locating    finding the nodes at fault
blockers    the report's blockers in the light of the evidence
"""
