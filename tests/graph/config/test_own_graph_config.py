"""Loading an operator's graph, and the messages when that fails."""

import re
from pathlib import Path

import pytest

from graph.config.loading import load_config
from graph.errors import SetupError

SAMPLE = (Path(__file__).parents[3] / "docs/examples/refund_graph.py").read_text()


def load(folder, settings, **files):
    for name, code in files.items():
        (folder / f"{name}.py").write_text(code)
    (folder / "tower.toml").write_text(f'[agents.own]\ndescription = "A sample."\n{settings}')
    return load_config(folder / "tower.toml")


def test_a_file_named_graph_loads_beside_the_config_with_its_neighbours(tmp_path):
    code = "from .sample import graph\nfrom own_graph_neighbour import NAME\nfrom . import sample"
    files = {"graph": code, "sample": SAMPLE, "own_graph_neighbour": "NAME = 1"}
    config = load(tmp_path, 'graph = "./graph.py:graph"\n[approvals.own]\nquorum = 2', **files)
    assert config.agents["own"].graph == f"{tmp_path}/graph.py:graph"


@pytest.mark.parametrize(
    ("settings", "code", "advice"),
    [
        ('graph = "graph:graph"', SAMPLE, 'hides yours. Name a graph by its file, as in "./graph.py:graph"'),
        ('graph = "./graph.py:graph"', "from graph.state import State", "use relative imports"),
        ('graph = "./graph.py:graph"', "from graph import State", "use relative imports"),
        ('graph = "./graph.py:grahp"', SAMPLE, "graph.py has no grahp. Did you mean graph?"),
        ('graph = "./other.py:graph"', SAMPLE, "there is no file"),
        ('graph = "./graph.py"', SAMPLE, "or as ./graph.py:graph"),
        ('graph = "./graph.py:graph"', "graph = 3", "is of type int. Name a compiled graph"),
        ('graph = "./graph.py:graph"', "1 / 0", "importing graph.py raised ZeroDivisionError"),
        (
            'graph = "./graph.py:graph"\ninput = "message"',
            SAMPLE,
            'own.input: the graph has no input "message"',
        ),
        ('graph = "./graph.py:graph"\ntools = ["run_sql"]', SAMPLE, "own.tools: a graph brings its own"),
        ('output = "receipt"', SAMPLE, "only for an agent with graph"),
    ],
)
def test_a_graph_that_cannot_be_used_is_refused_with_the_fix(tmp_path, settings, code, advice):
    with pytest.raises(SetupError, match=re.escape(advice)):
        load(tmp_path, settings, graph=code)
