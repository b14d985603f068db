"""Who may decide, votes, the action ledger and the audit trail."""
