"""Tells a statement of procedural SQL from one of plain SQL, by its first words."""

from collections.abc import Callable, Container

from domain.sql.dialects import Habits
from domain.sql.phrases import CHANGES, Phrase, words_in
from domain.sql.scripting import assigning, calling
from domain.sql.scripting.steps import Assignment, Filling, Step

_WITHOUT_DATA = words_in(
    """
    ASSERT AWAIT BACKUP BREAK CLOSE CONTINUE DBCC DEALLOCATE DENY DISABLE ENABLE EXIT GET GOTO ITERATE LEAVE MOVE NULL
    PRINT RAISE RAISERROR RECONFIGURE RESIGNAL RESTORE REVERT SAVE SIGNAL THROW WAITFOR
    """
) | {"BEGIN TRANSACTION"}
_BY_FIRST_WORD: dict[str, Callable[[Phrase], list[Step]]] = {
    "LET": lambda statement: assigning.declared(statement[1:]),
    "RETURN": assigning.returned,
    "FETCH": assigning.fetched,
    "OPEN": assigning.opened,
    "PREPARE": assigning.prepared,
    "CALL": lambda statement: [calling.called(statement[1:])],
}


def steps_of(statement: Phrase, habits: Habits, variables: Container[str], *, is_body: bool) -> list[Step] | None:
    """None for plain SQL."""
    first = statement.word(0)
    if first in ("SELECT", "WITH", *CHANGES):
        if first == "INSERT" and habits.executes_routines and (at := statement.find("EXEC", "EXECUTE")):
            return [Filling(statement[:at], statement[at:])]
        fills_variables = habits.selects_into_variables or (is_body and habits.declares_in_sections)
        into = assigning.selected_into(statement, variables, fills_variables=fills_variables)
        return into or assigning.selected_to(statement, habits)
    if first == "SET":
        return assigning.set_to(statement, habits, variables)
    if first != "RETURN" and (steps := assigning.assigned(statement)):
        return steps
    if first in _BY_FIRST_WORD:
        return _BY_FIRST_WORD[first](statement)
    if first in ("EXEC", "EXECUTE"):
        return calling.executed(statement, habits, variables)
    if first == "PERFORM":
        rest = statement[1:]
        return [calling.called(rest) if _is_call(rest) else Assignment([], rest.restated(f"SELECT {rest}"))]
    if first in _WITHOUT_DATA:
        return []
    is_call = habits.calls_by_name and first not in ("COMMIT", "ROLLBACK", "END") and _is_call(statement)
    return [calling.called(statement)] if is_call else None


def _is_call(phrase: Phrase) -> bool:
    """Whether it is a name with at most its arguments after it."""
    end = phrase.name_end(0)
    has_arguments = phrase.word(end) == "(" and phrase.find(")", start=end) == len(phrase) - 1
    return phrase.word(0) != "(" and (end == len(phrase) or has_arguments)
