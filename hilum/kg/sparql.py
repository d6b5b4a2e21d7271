"""Read-only SPARQL that never opens what a query names."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate, islice

from pyoxigraph import Literal, NamedNode, QueryBoolean, QuerySolutions, QueryTriples, Store

from hilum.core.errors import UsageError
from hilum.kg.turtle import PREFIXES

MAX_CHARACTERS = 20_000
#: The store recurses on nesting and on chains such as 1+1+1, and would overflow its stack.
MAX_NESTING, MAX_TOKENS = 100, 2_000
MAX_ROWS = 1_000_000
TOKEN = re.compile(r"[?$]?\w+(?::\w+)?|\S")
OUTSIDE = re.compile("service|from", re.IGNORECASE)
UPDATE = re.compile(r"\b(insert|delete|load|clear|drop|create|copy|move|add)\b", re.IGNORECASE)
ESCAPE = re.compile(r"\\u00([0-7][0-9a-fA-F])|\\U000000([0-7][0-9a-fA-F])")

Results = QuerySolutions | QueryBoolean | QueryTriples
Value = str | int | float | bool | None
Answer = list[dict[str, Value]]


def run_query(store: Store, text: str) -> Results:
    """The store's lazy results for a SELECT, ASK, CONSTRUCT or DESCRIBE. `PREFIXES` need no declaring."""
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"the query is over the limit of {MAX_CHARACTERS:,} characters")
    if max(accumulate((c in "({[") - (c in ")}]") for c in text), default=0) > MAX_NESTING:
        raise UsageError(f"the query nests brackets over the limit of {MAX_NESTING} deep")
    if len(TOKEN.findall(text)) > MAX_TOKENS:
        raise UsageError(f"the query is over the limit of {MAX_TOKENS:,} words and signs")
    text = ESCAPE.sub(_letter, text)
    if OUTSIDE.search(text):
        # Only the store's own parser can tell a keyword from a word in a string, name or comment. Misspelt, the
        # keyword is a syntax error and the others are not, so this asks it without any chance of a connection.
        try:
            Store().query(OUTSIDE.sub(lambda word: f"{word[0][0]}q{word[0][1:]}", text), prefixes=PREFIXES)
        except SyntaxError as error:
            raise UsageError(
                "the query is not valid SPARQL, or it uses SERVICE or FROM, which are refused: "
                "a query reads only the graph"
            ) from error
        except (RuntimeError, ValueError):
            pass  # it parsed; the real run below says what else is wrong
    with _explained(text):
        return store.query(text, prefixes=PREFIXES)


def plain_answer(results: Results) -> Answer:
    """Rows of Python values, with IRIs shortened by `PREFIXES`. An ASK gives one row, with `answer`."""
    if isinstance(results, QueryBoolean):
        return [{"answer": bool(results)}]
    names = ["subject", "predicate", "object"]
    if isinstance(results, QuerySolutions):
        names = [variable.value for variable in results.variables]
    with _explained(""):
        rows = [dict(zip(names, map(_plain, row), strict=True)) for row in islice(results, MAX_ROWS + 1)]
    if len(rows) > MAX_ROWS:
        raise UsageError(f"the answer is over the limit of {MAX_ROWS:,} rows; add a LIMIT")
    return rows


def _letter(escape: re.Match[str]) -> str:
    character = chr(int(escape[1] or escape[2], 16))
    return character if character.isalpha() else escape[0]


@contextmanager
def _explained(text: str) -> Iterator[None]:
    try:
        yield
    except SyntaxError as error:
        if UPDATE.search(text) and not re.search(r"(?i)\b(select|ask|construct|describe)\b", text):
            raise UsageError("queries are read-only: use SELECT, ASK, CONSTRUCT or DESCRIBE") from error
        raise UsageError(f"the query is not valid SPARQL: {str(error)[:200]}") from error
    except (RuntimeError, ValueError, OSError) as error:
        raise UsageError(f"the query cannot be answered: {error}") from error


def _plain(term: object) -> Value:
    if isinstance(term, NamedNode):
        known = (
            f"{p}:{term.value.removeprefix(iri)}" for p, iri in PREFIXES.items() if term.value.startswith(iri)
        )
        return next(known, term.value)
    if not isinstance(term, Literal):
        return None if term is None else str(term)
    kind = term.datatype.value.removeprefix(PREFIXES["xsd"])
    if kind == "integer" and re.fullmatch(r"[-+]?[0-9]{1,18}", term.value):
        return int(term.value)
    if kind in ("decimal", "double", "float") and re.fullmatch(
        r"[-+]?[0-9]{0,99}\.?[0-9]+([eE][-+]?[0-9]{1,2})?", term.value
    ):
        return float(term.value)
    return term.value == "true" if kind == "boolean" else term.value
