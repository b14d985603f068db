"""Runs inside the WebAssembly sandbox, where it makes code behave as a script would.

The host only reads this file as text, and never imports it.
"""

import ast
import inspect
import linecache
import os
import shutil
import sys
import traceback
import types

SCRIPT = "<code>"


async def run(code: str, mount: str, directory: str) -> str | None:
    """Return what went wrong, if anything did."""
    enter(mount, directory)
    return await execute(code)


def enter(mount: str, directory: str) -> None:
    os.chdir(directory)
    for name in os.listdir(mount):  # noqa: PTH208
        shutil.copyfile(f"{mount}/{name}", name)
    sys.path.insert(0, directory)
    sys.argv = [SCRIPT]
    sys.dont_write_bytecode = True


async def execute(code: str) -> str | None:
    # unittest.main() looks for its tests in the module of this name.
    host_main = sys.modules["__main__"]
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    linecache.cache[SCRIPT] = (len(code), None, code.splitlines(keepends=True), SCRIPT)
    try:
        statements = ast.parse(code, SCRIPT).body
        # As at a prompt, the value of a final expression is printed.
        last = [statements.pop()] if statements and isinstance(statements[-1], ast.Expr) else []
        parts = [
            compile(ast.Module(statements, []), SCRIPT, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT),
            compile(ast.Interactive(last), SCRIPT, "single", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT),
        ]
        for part in parts:
            if inspect.iscoroutine(pending := eval(part, vars(main))):
                await pending
    except SystemExit as ending:
        if ending.code:
            return f"The code exited with status {int(ending.code) if ending.code is True else ending.code}."
    except BaseException as error:
        # The first frame is this function's, and a syntax error in the code has only the parser's.
        is_unparsed = isinstance(error, SyntaxError) and error.filename == SCRIPT
        frames = error.__traceback__.tb_next if error.__traceback__ and not is_unparsed else None
        return "".join(traceback.format_exception(type(error), error, frames))
    finally:
        sys.modules["__main__"] = host_main
    return None
