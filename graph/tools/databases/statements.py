"""Check that SQL is one statement of the right kind, and work out how to count what a write touches."""

import logging
from dataclasses import dataclass
from typing import NoReturn

import sqlglot
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError
from sqlglot.tokenizer_core import Token, TokenType

from graph.errors import InvalidArguments

# It would log each statement that it does not know, values and all.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


@dataclass(frozen=True)
class Write:
    sql: str
    verb: str
    """insert, update or delete."""
    table: str
    """As SQL names it."""
    count_sql: str
    """A query for the number of rows that `sql` would touch."""
    rows_sql: str | None = None
    """A query for those rows, if they exist already."""
    touches_every_row: bool = False
    may_update_instead: bool = False


def parse_select(sql: str, dialect: str) -> tuple[str, set[str]]:
    """The query without its semicolon, and the names of its tables in lower case."""
    sql, statement, _ = _parse(sql, dialect)
    if not isinstance(statement, exp.Query | exp.Values) or statement.find(exp.DML, exp.Into, exp.Lock):
        _refuse("Only a SELECT that changes and locks nothing is allowed.")
    return sql, {table.name.lower() for table in statement.find_all(exp.Table)}


def parse_write(sql: str) -> Write:
    sql, statement, tokens = _parse(sql, "postgres")
    if not isinstance(statement, exp.Insert | exp.Update | exp.Delete):
        _refuse("Only INSERT, UPDATE and DELETE are allowed, since their rows can be counted beforehand.")
    if len(list(statement.find_all(exp.DML))) > 1:
        _refuse("One statement may not hold another that writes. Send each by itself.")
    if statement.args.get("returning"):
        _refuse("Leave out RETURNING, and query the rows afterwards.")
    target = statement.this.this if isinstance(statement.this, exp.Schema) else statement.this
    if not isinstance(target, exp.Table):
        _refuse("Name the table to change.")
    table = ".".join(part.sql("postgres") for part in target.parts)
    if any(cte.alias.lower() == target.name.lower() for cte in statement.find_all(exp.CTE)):
        _refuse("A WITH query may not have the name of the table to change.")
    clauses = _Clauses(sql, tokens)
    if isinstance(statement, exp.Insert):
        return _insert(statement, table, clauses)
    if isinstance(statement, exp.Update):
        preamble, rest = clauses.split(TokenType.UPDATE)
        changed, rest = rest.split(TokenType.SET)
        rest, condition = rest.split(TokenType.WHERE)
        _, joined = rest.split(TokenType.FROM)
    else:
        preamble, rest = clauses.split(TokenType.DELETE)
        rest, condition = rest.split(TokenType.FROM)[1].split(TokenType.WHERE)
        changed, joined = rest.split(TokenType.USING)
    test = condition.text or "true"
    if joined.text:
        # A row is changed once, however many rows it joins.
        test = f"EXISTS (SELECT FROM {joined.text}\nWHERE {test}\n)"
    count_sql, rows_sql = (
        f"{preamble.text}\nSELECT {what} FROM {changed.text}\nWHERE {test}\n" for what in ("count(*)", "*")
    )
    return Write(sql, statement.key, table, count_sql, rows_sql, touches_every_row=not condition.text)


def _insert(statement: exp.Insert, table: str, clauses: "_Clauses") -> Write:
    conflict = statement.args.get("conflict")
    if conflict and (not conflict.expressions or conflict.args.get("where")):
        _refuse(
            "The rows of ON CONFLICT DO NOTHING, or of a conditional DO UPDATE, cannot be counted beforehand."
            " Use INSERT ... SELECT ... WHERE NOT EXISTS."
        )
    source = statement.expression
    if source is None or isinstance(source, exp.Values):
        count_sql = f"SELECT {len(source.expressions) if source else 1}"
    else:
        preamble, rest = clauses.split(TokenType.INSERT)
        count_sql = f"{preamble.text}\nSELECT count(*) FROM ({rest.source_query()}\n) AS inserted"
    return Write(clauses.sql, "insert", table, count_sql, may_update_instead=bool(conflict))


@dataclass(frozen=True)
class _Clauses:
    """A stretch of a statement. Counts are made of its own text, which a parser might rewrite."""

    sql: str
    tokens: list[Token]

    @property
    def text(self) -> str:
        return self.sql[self.tokens[0].start : self.tokens[-1].end + 1] if self.tokens else ""

    def split(self, keyword: TokenType) -> tuple["_Clauses", "_Clauses"]:
        """What comes before and after the first `keyword` outside brackets."""
        for index in self._outermost():
            follows = self.tokens[index - 1].token_type if index else None
            if self.tokens[index].token_type == keyword and follows not in (
                TokenType.DISTINCT,
                TokenType.DOT,
            ):
                return _Clauses(self.sql, self.tokens[:index]), _Clauses(self.sql, self.tokens[index + 1 :])
        return self, _Clauses(self.sql, [])

    def source_query(self) -> str:
        """The query in `INTO table (columns) query ON CONFLICT ...`."""
        words, outermost = [token.text.upper() for token in self.tokens], self._outermost()
        kinds = [token.token_type for token in self.tokens]
        openings = (TokenType.SELECT, TokenType.WITH, TokenType.VALUES)
        starts = [i for i in outermost[:-1] if kinds[i + (kinds[i] == TokenType.L_PAREN)] in openings]
        if not starts:
            _refuse("Write the rows to insert as VALUES or as a SELECT.")
        end = next((i for i in outermost if words[i : i + 2] == ["ON", "CONFLICT"]), len(words))
        return _Clauses(self.sql, self.tokens[starts[0] : end]).text

    def _outermost(self) -> list[int]:
        depth, indexes = 0, []
        for index, token in enumerate(self.tokens):
            depth -= token.token_type == TokenType.R_PAREN
            if depth == 0:
                indexes.append(index)
            depth += token.token_type == TokenType.L_PAREN
        return indexes


def _parse(sql: str, dialect: str) -> tuple[str, exp.Expr, list[Token]]:
    if "\0" in sql:
        _refuse("It holds a NUL character.")
    try:
        tokens = sqlglot.tokenize(sql, dialect)
        while tokens and tokens[-1].token_type == TokenType.SEMICOLON:
            sql = sql[: tokens.pop().start]
        if not tokens or any(token.token_type == TokenType.SEMICOLON for token in tokens):
            _refuse("Send exactly one statement.")
        return sql, sqlglot.parse_one(sql, dialect), tokens
    except ParseError as error:
        place = "".join(
            f" at line {fault['line']}, near {fault['highlight']!r}" for fault in error.errors[:1]
        )
        _refuse(f"It could not be parsed in this database's dialect{place}.")
    except (SqlglotError, RecursionError):
        _refuse("It could not be parsed. Check its quotation marks and brackets.")


def _refuse(problem: str) -> NoReturn:
    raise InvalidArguments({"sql": problem}) from None
