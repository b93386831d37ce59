"""Other simplifiers' names for their passes."""

from onnxfold._driver.foreign_names import EQUIVALENTS, every_rule
from onnxfold._transforms.catalogue import RULES
from onnxfold._transforms.passes import PASSES


def test_every_translation_names_something_of_ours():
    named = {name for names in EQUIVALENTS.values() for name in names} | set(every_rule())
    assert named <= {*PASSES, *RULES}
