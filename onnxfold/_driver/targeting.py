"""A run with a target: whether its runtime is tried, and what becomes of what was learnt."""

from collections.abc import Callable
from dataclasses import replace

from .. import __version__, _targets
from .._base.errors import OptionError, TargetError
from .._base.options import Options
from .._report.findings import trial_in_words
from .._targets.described import description_of
from .._targets.files import check_replaceable, write_target_file
from .phases import Progress
from .result import Draft, Result


def simplify_for_target(
    options: Options, progress: Progress, simplified: Callable[[Options], Draft]
) -> Result:
    """Raises a TargetError, which has the result, only if a trial that was asked for fails."""
    is_asked = bool(options.try_target or options.target_command)
    is_tried = is_asked or _is_tried_by_default(options)
    target = description_of(options)  # so that a file is read once, and before any work
    options = replace(options, target=target)
    if options.save_target:
        check_replaceable(options.save_target)
    if is_tried:
        result = _fitted(options, progress, simplified, is_asked)
    else:
        result = simplified(options).result()
    trial = result.report.trial
    if options.save_target:
        source = f"trying {target.name} {trial.version}".strip() if trial else "its options"
        comment = f"Written by onnxfold {__version__}, from {source}."
        write_target_file(options.save_target, result._target or target, comment)
    if is_asked and trial and trial.failed:
        raise TargetError(trial_in_words(target.name, trial), result)
    return result


def _is_tried_by_default(options: Options) -> bool:
    """A file may describe another version than is installed, and runners load no custom ops."""
    if options.try_target is False or not options.verify or options.custom_ops:
        return False
    return isinstance(options.target, str) and _targets.is_installed(options.target)


def _fitted(
    options: Options, progress: Progress, simplified: Callable[[Options], Draft], is_asked: bool
) -> Result:
    """Fit the model. Unless that `is_asked`, a runtime that cannot run here leaves a forecast."""
    from .._fit.versions import UnusableRuntimeError
    from .._verify.inputs.size_plan import NoSamplesError
    from .._verify.judging.reference import NoRunError
    from .fitting import Fit, runtime_for

    try:
        runtime = runtime_for(options)
    except OptionError:
        if is_asked:
            raise
        return simplified(options).result()
    with runtime:
        first = simplified(options)
        if not is_asked and first.work.model.custom_ops:
            return first.result()  # a built-in runner loads no plugins
        if not is_asked and isinstance(
            first.work.verifier().reference, NoRunError | NoSamplesError
        ):
            return first.result()  # with no valid inputs, a failure would prove nothing
        try:
            return Fit(runtime, options, progress, simplified).result(first)
        except UnusableRuntimeError as error:
            if is_asked:
                raise
            first.work.journal.warnings.append(str(error))
            return first.result()
