import sys
from pathlib import Path

# `python -m` looks in the working directory first, where an operator's graph.py would hide our package.
sys.path.insert(0, str(Path(__file__).parents[1]))

from bot.cli.app import main

main()
