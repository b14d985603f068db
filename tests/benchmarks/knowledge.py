"""Knowledge folders: the cost of indexing and searching, and recall beside a plain BM25 library."""

import asyncio
import itertools
import json
import random
import re
import statistics
import string
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import rjieba
from rank_bm25 import BM25Okapi

from bot.database.migrate import migrate
from bot.database.pool import open_pool
from bot.workspace.knowledge.index import KnowledgeIndex
from tests.benchmarks.table import Figure
from tests.support.documents import pdf
from tests.support.postgres import new_database
from tests.support.shared import DATA

PAGES, LINES, WORDS = 10, 40, 10
SEARCHES = 100
TOKENIZERS = {"en": lambda text: re.findall(r"\w+", text), "zh": rjieba.cut}


class Language:
    """Made-up words with the skew of real ones. The 100 commonest, which are stop words, are left out."""

    def __init__(self):
        self._chance = chance = random.Random(1)
        self._words = ["".join(chance.choices(string.ascii_lowercase, k=7)) for _ in range(50_000)]
        self._weights = list(itertools.accumulate(1 / (rank + 100) for rank in range(len(self._words))))

    def line(self):
        return " ".join(self._chance.choices(self._words, cum_weights=self._weights, k=WORDS))

    def page(self):
        """Between its lines stand the operators that start a new line in a PDF."""
        return ") Tj 0 -14 Td (".join(self.line() for _ in range(LINES))


@asynccontextmanager
async def indexed(postgres_url, files):
    """Yields the index of these names and contents, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder, new_database(postgres_url) as url:
        for name, content in files:
            await asyncio.to_thread(Path(folder, name).write_bytes, content)
        await migrate(url)
        async with open_pool(url, size=2) as pool:
            index, start = KnowledgeIndex(pool, {"all": Path(folder)}), time.perf_counter()
            await index.refresh()
            yield index, time.perf_counter() - start


async def knowledge(postgres_url, sizes):
    language, count = Language(), sizes.documents

    def documents(count):
        for number in range(count):
            yield f"{number}.pdf", pdf([language.page() for _ in range(PAGES)])

    async with indexed(postgres_url, documents(1)):
        pass  # Starting the worker would flatter the ratio.
    async with indexed(postgres_url, documents(count // 10)) as (_, tenth):
        pass
    async with indexed(postgres_url, documents(count)) as (index, whole):
        times = []
        for _ in range(SEARCHES):
            query, start = language.line(), time.perf_counter()
            findings = await index.search(query, ["all"], 8)
            times.append(time.perf_counter() - start)
            assert findings.excerpts
            assert (findings.unreadable, findings.waiting) == ([], 0)
    return [
        Figure(f"Index {count:,} PDFs of ten pages", "s", whole, at_most=300),
        Figure("Indexing, against a tenth as many", "x", whole / tenth, at_most=10),
        Figure(
            "Search for ten words, 95th percentile", "ms", statistics.quantiles(times, n=20)[-1], at_most=0.2
        ),
    ]


async def recall(postgres_url, sizes):
    """Each paragraph of XQuAD is a file, named by its number alone, and answers its own questions."""
    if not (DATA / "xquad").is_dir():
        print(f"Skipped: {DATA / 'xquad'} is missing.", file=sys.stderr)
        return []
    figures = []
    for language, tokenize in TOKENIZERS.items():
        articles = json.loads((DATA / "xquad" / f"xquad.{language}.json").read_bytes())["data"]
        paragraphs = {
            f"p{number}.txt": paragraph
            for number, paragraph in enumerate(p for article in articles for p in article["paragraphs"])
        }
        questions = [
            (qa["question"], name) for name, paragraph in paragraphs.items() for qa in paragraph["qas"]
        ]

        def words(text, tokenize=tokenize):
            return [word for word in tokenize(text.lower()) if word.isalnum()]

        library = BM25Okapi([words(paragraph["context"]) for paragraph in paragraphs.values()])
        theirs = [
            name in library.get_top_n(words(question), list(paragraphs), 5) for question, name in questions
        ]
        files = [(name, paragraph["context"].encode()) for name, paragraph in paragraphs.items()]
        async with indexed(postgres_url, files) as (index, _):
            results = await asyncio.gather(*(index.search(question, ["all"], 5) for question, _ in questions))
        ours = [
            name in [excerpt.file for excerpt in findings.excerpts]
            for (_, name), findings in zip(questions, results, strict=True)
        ]
        missed, baseline = (100 * (1 - statistics.mean(hits)) for hits in (ours, theirs))
        figures.append(
            Figure(f"Per cent missed in the top 5, {language}", "", missed, baseline, at_most=baseline + 3)
        )
    return figures
