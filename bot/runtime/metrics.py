"""What `/metrics` serves."""

from prometheus_client import Counter, Histogram

RUN_SECONDS = Histogram(
    "tower_run_seconds",
    "Time spent working on a run, from a start or a resume to its end or next pause.",
    ["result"],
    buckets=(0.5, 1, 2, 5, 10, 20, 60, 180, 600),
)
TOKENS = Counter("tower_tokens", "Model tokens.", ["agent", "direction"])
APPROVAL_EVENTS = Counter("tower_approval_events", "Entries added to the audit trail.", ["event"])
SLACK_ERRORS = Counter("tower_slack_errors", "Failed Slack API calls.", ["method", "error"])
