"""`threadtower case`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from graph.errors import SetupError

_DIRECT = "direct"


def case(
    link: Annotated[str, typer.Argument(help="A link to an answer, as `ratings --bad` gives it.")],
    expected: Annotated[
        list[str] | None, typer.Option(help="A number or a text that a right answer holds. Can be repeated.")
    ] = None,
    route: Annotated[
        list[str] | None, typer.Option(help=f'A member that should do it, or "{_DIRECT}". Can be repeated.')
    ] = None,
    to: Annotated[Path, typer.Option(help="The file of cases to add to.", dir_okay=False)] = Path(
        "cases.jsonl"
    ),
) -> None:
    """Save a request, with its earlier messages and its files, as a case for `threadtower eval`."""
    import asyncio

    if not (expected or route) or not all(map(str.strip, expected or ())):
        raise SetupError("Say what would have been right, as in --expected 1250 or --route data_agent.")
    right = {"expected": expected} if expected else {}
    right |= {"route": [name for name in route if name != _DIRECT]} if route else {}
    try:
        asked = asyncio.run(_export(link, to))
        with to.open("ab+") as file:
            file.seek(max(file.tell() - 1, 0))
            gap = "" if file.read() in (b"", b"\n") else "\n"
            file.write(f"{gap}{json.dumps(asked | right, ensure_ascii=False)}\n".encode())
    except OSError as error:
        raise SetupError(f"Cannot write {error.filename or to}: {error.strerror}.") from error
    counts = f"earlier messages: {len(asked['earlier'])}, files: {len(asked['files'])}"
    typer.echo(f"Added the case to {to} ({counts}). To run it: threadtower eval {to}")


async def _export(link: str, cases: Path) -> dict[str, Any]:
    """The case without its verdict. Its files are written to a folder beside the cases."""
    from bot.database.stored_data import stored_data
    from bot.receipts.permalinks import parse_target, run_at
    from bot.receipts.rated import earlier_messages, files_shared_before
    from bot.runtime.settings import load_settings
    from graph.thread.files import ThreadFiles

    target = parse_target(link)
    async with stored_data(load_settings()) as pool, pool.connection() as conn:
        run = await run_at(conn, target)
        if not run.request:
            raise SetupError("That request was deleted or never read, so it cannot become a case.")
        stored, folder = ThreadFiles(pool, run.thread_id), Path(f"{cases.stem}-files", f"run-{run.id}")
        files = await files_shared_before(conn, run, await stored.all())
        for file in files:
            (cases.parent / folder).mkdir(parents=True, exist_ok=True)
            await stored.copy_to(file, cases.parent / folder / file.name)
        paths = [(folder / file.name).as_posix() for file in files]
        return {
            "request": run.request,
            "link": link,
            "earlier": await earlier_messages(conn, run),
            "files": paths,
        }
