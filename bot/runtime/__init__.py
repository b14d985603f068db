"""What every part of the process uses: settings, logs, metrics and background tasks."""
