"""The index in Postgres. A document is stored under a digest of its name and content, and never changes."""

from collections.abc import Collection
from dataclasses import dataclass

from bot.workspace.knowledge.passages import Passage, query_words
from graph.thread.postgres import Pool

_ADD = """
    WITH passage AS (
        SELECT page, text, to_tsvector('english', words) AS terms
        FROM unnest(%(pages)b::int[], %(texts)b::text[], %(words)b::text[]) AS given (page, text, words)
    ), document AS (
        INSERT INTO knowledge_documents (digest, passages, terms)
        SELECT %(digest)s, count(*), coalesce(sum(length(terms)), 0) FROM passage
        ON CONFLICT (digest) DO NOTHING
        RETURNING id
    )
    INSERT INTO knowledge_passages (document_id, page, text, terms)
    SELECT document.id, page, text, terms FROM document, passage
"""
_TOTALS = """
    SELECT count(*) AS documents, sum(passages)::float8 AS passages, sum(terms)::float8 AS terms
    FROM knowledge_documents WHERE id = ANY(%s::bigint[])
"""
# This is BM25 in all but name. For a single term, ts_rank levels off with repeats as BM25 does. What it lacks
# is added here: rare terms count for more, and long passages for less. IS TRUE keeps the planner from
# reading every passage through the index on documents. OFFSET 0 makes it parse each term once, and rank a
# match before counting it, since the count would otherwise copy every match's terms to the disk.
_SEARCH = """
    WITH best AS (
        SELECT id, sum(weight) AS score
        FROM (
            SELECT quote_literal(word)::tsquery AS term
            FROM unnest(tsvector_to_array(to_tsvector('english', %(words)s))) AS word OFFSET 0
        ) AS query, LATERAL (
            SELECT id, rank * ln((%(passages)s + 1) / (count(*) OVER ()::float8 + 0.5)) AS weight
            FROM (
                SELECT id, ts_rank(terms, term)
                    / (0.7::float8 + 0.3::float8 * length(terms) * %(passages)s / %(terms)s) AS rank
                FROM knowledge_passages
                WHERE terms @@ term AND (document_id = ANY(%(ids)s::bigint[])) IS TRUE OFFSET 0
            ) AS ranked
        ) AS matches
        GROUP BY id ORDER BY score DESC, id LIMIT %(limit)s
    )
    SELECT document_id, page, text FROM best JOIN knowledge_passages USING (id) ORDER BY score DESC, id
"""


@dataclass(frozen=True)
class Hit:
    document_id: int
    page: int
    text: str


class PassageStore:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    async def ids(self, digests: Collection[str]) -> dict[str, int]:
        """The ids of those documents that are stored."""
        async with self._pool.connection() as conn:
            cursor = await conn.execute(
                "SELECT digest, id FROM knowledge_documents WHERE digest = ANY(%s)", [list(digests)]
            )
            return {row["digest"]: row["id"] for row in await cursor.fetchall()}

    async def add(self, digest: str, passages: list[Passage]) -> None:
        """One statement, so a document is stored whole and once, even if two replicas try together."""
        columns = {
            "pages": [passage.page for passage in passages],
            "texts": [passage.text for passage in passages],
            "words": [passage.words for passage in passages],
        }
        async with self._pool.connection() as conn:
            await conn.execute(_ADD, {"digest": digest, **columns})

    async def keep_only(self, digests: Collection[str]) -> None:
        async with self._pool.connection() as conn:
            await conn.execute(
                "DELETE FROM knowledge_documents WHERE digest <> ALL(%s)", [list(digests)], prepare=False
            )

    async def search(self, query: str, ids: Collection[int], limit: int) -> tuple[list[Hit], int]:
        """The best passages of these documents, and how many of the documents are no longer stored."""
        listed = f"{{{','.join(map(str, ids))}}}"
        # Unprepared, because Postgres hashes a long list only if it plans with the list in hand.
        async with self._pool.connection() as conn:
            [totals] = await (await conn.execute(_TOTALS, [listed], prepare=False)).fetchall()
            values = {**totals, "words": query_words(query), "ids": listed, "limit": limit}
            rows = await (await conn.execute(_SEARCH, values, prepare=False)).fetchall()
        return [Hit(**row) for row in rows], len(ids) - totals["documents"]
