"""What the tools that read files share."""
