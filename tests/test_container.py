"""What can be checked of the image without a Docker engine."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_build_context_is_exactly_what_the_dockerfile_copies():
    copies = re.findall(r"^COPY (?!--from)(.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    sources = {source for line in copies for source in line.split()}
    rules = (ROOT / ".dockerignore").read_text().splitlines()

    assert "*" in rules
    assert sources == {rule[1:] for rule in rules if rule.startswith("!")}
    assert [source for source in sources if not (ROOT / source).exists()] == []
