"""Find what the config names as `module:attribute` or `./file.py:attribute`."""

import difflib
import importlib
import re
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path

from graph.errors import SetupError
from graph.text import shorten
from graph.text.secrets import redact

_OUR_PACKAGES = ("graph", "bot")


def find_in_module(reference: str, kind: str) -> object:
    """`kind` is "tool" or "graph", for the messages."""
    if not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", reference):
        example = "shop_tools:find_order" if kind == "tool" else "shop.agent:graph, or as ./graph.py:graph"
        raise SetupError(f"Write the {kind} {reference!r} as module:attribute, such as {example}.")
    module = reference.partition(":")[0]
    _look_last_in(Path.cwd())
    return _find(module, reference, kind, shown=module)


def find_in_file(file: Path, reference: str, package: str) -> object:
    """The file's folder becomes `package`, so that a `graph.py` can stand beside our package of that name."""
    if not file.is_file():
        raise SetupError(f"The graph {reference} cannot be loaded: there is no file {file}.")
    _look_last_in(file.parent)
    if (file.parent / "__init__.py").exists():
        _look_last_in(file.parent.parent)
    if getattr(sys.modules.get(package), "__path__", None) != [str(file.parent)]:
        for name in [name for name in sys.modules if name.startswith(f"{package}.")]:
            del sys.modules[name]
        sys.modules[package] = module_from_spec(ModuleSpec(package, None, is_package=True))
        sys.modules[package].__path__ = [str(file.parent)]
    return _find(f"{package}.{file.stem}", reference, "graph", shown=file.name)


def describe(error: BaseException) -> str:
    text = shorten(redact(" ".join(f"{type(error).__name__}: {error}".split())), 500)
    if isinstance(error, ImportError) and (clash := _clash(error.name or "")):
        return f"{text}.{clash}"
    return text


def _look_last_in(folder: Path) -> None:
    """Last, so that a stray file there cannot stand in for a library."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _find(module: str, reference: str, kind: str, *, shown: str) -> object:
    failure, path = f"The {kind} {reference} cannot be loaded", reference.rpartition(":")[2]
    try:
        found: object = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{module}.".startswith(f"{error.name}."):
            advice = _clash(module) or " Install it, or put it in the working directory."
            cause = f"there is no module {module}.{advice}"
        else:
            cause = f"importing {shown} raised {describe(error)}"
        raise SetupError(f"{failure}: {cause}") from error
    for name in path.split("."):
        if not hasattr(found, name):
            nearest = difflib.get_close_matches(name, dir(found), n=1)
            hint = _clash(module) or (f" Did you mean {nearest[0]}?" if nearest else "")
            raise SetupError(f"{failure}: {shown} has no {path}.{hint}")
        found = getattr(found, name)
    return found


def _clash(module: str) -> str:
    if (name := module.partition(".")[0]) not in _OUR_PACKAGES:
        return ""
    return (
        f" Threadtower has a package named {name}, which hides yours. Name a graph by its file, as in "
        '"./graph.py:graph", and use relative imports, as in "from .state import State", or rename yours.'
    )
