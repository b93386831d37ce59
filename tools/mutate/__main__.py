"""Drop or flip each guard of the rewrites, and see whether a test notices.

    python -m tools.mutate onnxfold/_transforms/simplify/slices.py   # one file, in seconds
    python -m tools.mutate                                           # every rewrite
    python -m tools.mutate [--unreached] [--again FILE] [SOURCE ...] [-- PYTEST_ARGUMENT ...]

A source file or folder is tried against the tests that mirror it, unless others are given after
`--`. `--unreached` only lists the guards that stop no test. `--again` takes the output of an
earlier run, and tries only the guards that it lists.

A guard that survives needs a near miss, or should be deleted. If no test can tell it from its
absence, say why in a comment at the end of its line, or alone on the line above:

    if not patch.swaps:  # untestable: only a shortcut

mutmut leaves out decorated functions, which every rule is, and cosmic-ray starts the suite anew
for each mutant. Here the tests run once, to learn which of them each guard stopped. Then each
mutant runs only those, in a fork.
"""

import argparse
import ast
import builtins
import faulthandler
import os
import re
import signal
import sys
import time
from collections import defaultdict
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

from ..mirror import mirror_of
from .guards import HOOK, Guard, Instrumenter

REWRITES = [Path("onnxfold/_transforms"), *Path("onnxfold/_targets").glob("*/lowerings*")]
# These run the product in other processes, or on few guards for their time.
LEFT_OUT = [
    *("properties/test_random_graphs.py", "properties/test_shape_rules.py"),
    *("properties/test_dims.py", "properties/test_reader.py"),
    *("properties/test_converted_node_cases.py", "properties/test_node_cases.py"),
    *("test_real_models.py", "targets/test_real_models.py", "test_packaging.py", "test_docs.py"),
    *("cli", "hook", "report", "runtime", "storage"),
]
UNREACHED = "(no test gets here)"
GOAL = 0.95
MAX_TESTS = 40  # for one mutant, beside those that mirror its file
MAX_SECONDS = 20  # of processor time, after which a mutant counts as caught: it never ends


class Mutation:
    """A pytest plugin that takes over the running of tests."""

    def __init__(self, sources: list[Path], runs_mutants: bool, again: Path | None) -> None:
        self.runs_mutants = runs_mutants
        self._listed = again and set(map(_identity, again.read_text("utf-8").splitlines()))
        self.guards: list[Guard] = []
        self.survivors: list[Guard] = []
        self.explained: list[Guard] = []  # those that survive, and whose source says why
        self._witnesses = defaultdict(set)  # for each guard, the tests that a mutant would change
        self._test = self._mutant = None
        self._instrument({file.resolve() for s in sources for file in (s, *s.rglob("*.py"))})

    def _instrument(self, files: set[Path]) -> None:
        load, compiled = SourceFileLoader.get_code, {}
        for file in sorted(file for file in files if file.is_file()):
            text = file.read_text("utf-8")
            instrumenter = Instrumenter(file.relative_to(Path.cwd()), text, self.guards)
            tree = instrumenter.visit(ast.parse(text))
            compiled[file] = compile(tree, file, "exec")
        SourceFileLoader.get_code = lambda loader, name: (
            compiled.get(Path(loader.path).resolve()) or load(loader, name)
        )
        setattr(builtins, HOOK, self._judge)

    def _judge(self, number: int, value: object) -> object:
        if bool(value) is self.guards[number].passing:
            return value
        self._witnesses[number].add(self._test)
        return not value if number == self._mutant else value

    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        seconds = {}
        for self._test in session.items:
            start = time.process_time()
            if _passes(self._test):
                seconds[self._test] = time.process_time() - start
            else:
                print(f"Fails with no mutant, so it is left out: {self._test.nodeid}")
        for number, guard in enumerate(self.guards):
            if self._listed and _identity(str(guard)) not in self._listed:
                continue
            tests = sorted(self._witnesses[number] & seconds.keys(), key=seconds.get)
            if self._is_caught(number, _likeliest(tests, guard)):
                continue
            if guard.is_explained:
                self.explained.append(guard)
            else:
                self.survivors.append(guard)
                print(guard, "" if tests else UNREACHED, flush=True)
        return True

    def _is_caught(self, number: int, tests: list[pytest.Item]) -> bool:
        if not tests or not self.runs_mutants:
            return bool(tests)
        if (child := os.fork()) == 0:
            self._mutant = number
            faulthandler.disable()  # a crash is a catch
            signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
            os._exit(0 if all(map(_passes, tests)) else 1)
        return os.waitpid(child, 0)[1] != 0


def _identity(line: str) -> str:
    """A listed guard less its line number, which edits move."""
    return re.sub(r":\d+:", ":", line, count=1).removesuffix(UNREACHED).strip()


def _passes(test: pytest.Item) -> bool:
    return not any(report.failed for report in runtestprotocol(test, log=False))


def _likeliest(tests: list[pytest.Item], guard: Guard) -> list[pytest.Item]:
    """The tests that mirror the guard's file, and then some of the others."""
    mirrors = {path.resolve() for path in tests_of(guard.path)}
    own = [test for test in tests if test.path in mirrors]
    return own + _varied([test for test in tests if test.path not in mirrors])


def _varied(tests: list[pytest.Item]) -> list[pytest.Item]:
    """The first case of each test, then the second of each, and so on."""
    seen, turn = defaultdict(int), {}
    for test in tests:
        turn[test] = seen[test.originalname]
        seen[test.originalname] += 1
    return sorted(tests, key=turn.get)[:MAX_TESTS]


@cache
def tests_of(source: Path) -> list[Path]:
    """Return the source's mirror, and those of the files beside it that import it."""
    importing = re.compile(rf"^from \.{source.stem} import", re.MULTILINE)
    users = (f for f in source.parent.glob("*.py") if importing.search(f.read_text("utf-8")))
    mirrors = [path for path in map(mirror_of, (source, *sorted(users))) if path.exists()]
    return mirrors or [mirror_of(source.parent)]


def main(arguments: list[str]) -> int:
    split = arguments.index("--") if "--" in arguments else len(arguments)
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sources", nargs="*", type=Path)
    parser.add_argument("--unreached", action="store_true")
    parser.add_argument("--again", type=Path)
    asked = parser.parse_args(arguments[:split])
    sources = [Path(os.path.relpath(source)) for source in asked.sources]
    if missing := [source for source in sources if not source.exists()]:
        parser.error(f"There is no source {missing[0]}.")
    mutation = Mutation(sources or REWRITES, not asked.unreached, asked.again)
    mirrors = sorted({str(path) for source in sources for path in tests_of(source)})
    tests = arguments[split + 1 :] or mirrors or [f"--ignore=tests/{name}" for name in LEFT_OUT]
    if pytest.main(["-qq", "--tb=no", "-p", "no:cacheprovider", *tests], plugins=[mutation]):
        return 2
    if not mutation.runs_mutants:
        print(f"No test reaches {len(mutation.survivors)} of {len(mutation.guards)} guards.")
        return 0
    if asked.again:
        print(f"Of {len(mutation.guards)} guards, {len(mutation.survivors)} listed ones survive.")
        return 0
    total, explained = len(mutation.guards), len(mutation.explained)
    caught = total - explained - len(mutation.survivors)
    share = (caught + explained) / total if total else 1.0
    print(f"Of {total} guards, {caught} were caught and {explained} are explained.")
    print(f"That is {share:.1%}; the goal is {GOAL:.0%}.")
    return int(share < GOAL)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
