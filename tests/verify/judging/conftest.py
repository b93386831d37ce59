from verify.helpers import _in_process  # noqa: F401
