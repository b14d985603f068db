import typer


def doctor() -> None:
    """Check the config, Slack, the database, email and the models."""
    import asyncio
    import logging

    from bot.setup.doctor import examine

    async def report() -> bool:
        healthy = True
        async for finding in examine():
            mark = typer.style("ok  ", fg="green") if finding.passed else typer.style("FAIL", fg="red")
            if finding.is_warning:
                mark = typer.style("warn", fg="yellow")
            typer.echo(f"{mark}  {finding.subject:<9}  {finding.detail}")
            healthy &= finding.passed
        return healthy

    # Each failure gets its own line, which a warning would only repeat.
    logging.basicConfig(handlers=[logging.NullHandler()])
    if not asyncio.run(report()):
        raise typer.Exit(1)
