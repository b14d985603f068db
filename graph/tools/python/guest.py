"""Runs inside a sandbox, where it makes code behave as a script would.

It imports only the standard library, because nothing of ours can be read from there.
"""

import ast
import inspect
import linecache
import os
import sys
import traceback
import types
from collections.abc import Coroutine, Iterator
from typing import Any

SCRIPT = "<code>"
MAX_ERROR_CHARS = 6_000


def execute(code: str) -> Iterator[Coroutine[Any, Any, None]]:
    """Run the code in the working directory. What uses `await` at the top level is left to the caller."""
    sys.path.insert(0, os.getcwd())  # noqa: PTH109
    sys.argv = [SCRIPT]
    sys.dont_write_bytecode = True
    # unittest.main() looks for its tests in the module of this name.
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = SCRIPT
    linecache.cache[SCRIPT] = (len(code), None, code.splitlines(keepends=True), SCRIPT)
    statements = ast.parse(code, SCRIPT).body
    # As at a prompt, the value of a final expression is printed.
    last = [statements.pop()] if statements and isinstance(statements[-1], ast.Expr) else []
    parts = [
        compile(ast.Module(statements, []), SCRIPT, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT),
        compile(ast.Interactive(last), SCRIPT, "single", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT),
    ]
    for part in parts:
        result = eval(part, vars(main))
        if inspect.iscoroutine(result):
            yield result


def explain(error: BaseException) -> str | None:
    """What went wrong, or None if the code chose to end in success."""
    if isinstance(error, SystemExit):
        status = int(error.code) if isinstance(error.code, int) else error.code
        return cut_error(f"The code exited with status {status}.") if status else None
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename != SCRIPT:
        frames = frames.tb_next
    # A long message is cut by itself first, so that the name of its exception stays.
    parts = traceback.format_exception(type(error), error, frames)
    return cut_error("".join(cut_error(part, MAX_ERROR_CHARS // 3) for part in parts))


def cut_error(text: str, limit: int = MAX_ERROR_CHARS) -> str:
    """Keep both ends, since a traceback names the exception last."""
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-limit // 2 :]}"
