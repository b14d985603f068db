def serve() -> None:
    """Run the bot: in Socket Mode with SLACK_APP_TOKEN, otherwise over HTTP at POST /slack/events."""
    from bot.runtime.settings import check_for_serving, load_settings

    settings = load_settings()
    check_for_serving(settings)  # before the slow imports, so that a mistake is reported at once

    from bot.runtime.logs import configure_logging
    from bot.service.assembly import run_until_signalled
    from graph.config.loading import load_config

    config = load_config(settings.tower_config)
    configure_logging(settings.tower_log_level)
    run_until_signalled(settings, config)
