"""Hypothesis runs the same few examples each time; HYPOTHESIS_PROFILE=long runs many more."""

import os

from hypothesis import HealthCheck, settings

from onnxfold._rewrite import mistakes

mistakes.STRICT = True

for name, examples in (("quick", 100), ("long", 3000)):
    settings.register_profile(
        name,
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=[HealthCheck.too_slow],
    )
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
