"""An operation's mutations share one transaction, which is committed only once the answer is whole.

So an answer with errors has saved nothing, and a saved change comes with no error.
"""

from collections.abc import Awaitable, Callable

from graphql import DirectiveLocation
from strawberry import directive
from strawberry.types.execution import ExecutionResult

from api.graphql.runtime.context import Context
from domain.errors import UnavailableError
from persistence.database import Transaction
from persistence.editing.answers import Attempt, earlier_answer, keep_answer


@directive(
    locations=[DirectiveLocation.MUTATION],
    description="All of the operation's mutations are saved, or none. If one has userErrors, the rest say NOT_SAVED.",
)
def atomic() -> None:
    """`save` gives it its meaning."""


class _UnsavedError(Exception):
    def __init__(self, result: ExecutionResult) -> None:
        self.errors = result.errors


async def save(
    context: Context, execute: Callable[[], Awaitable[ExecutionResult]], is_atomic: bool, attempt: Attempt | None
) -> ExecutionResult:
    edits = context.edits

    async def saving(db: Transaction) -> ExecutionResult:
        if attempt and (data := await earlier_answer(db, attempt)):
            return ExecutionResult(data, None)
        with context.budget.writing():
            result = await execute()
        for error in result.errors or ():
            # The database must hear of this, to report that it is not ready.
            if isinstance(error.original_error, UnavailableError):
                raise error.original_error
        if result.errors or (is_atomic and edits.rejections):
            raise _UnsavedError(result)
        if attempt and edits.any_made:
            await keep_answer(db, attempt, result.data)
        return result

    try:
        return await context.session.write(saving)
    except _UnsavedError as unsaved:
        if unsaved.errors:
            return ExecutionResult(None, unsaved.errors)
    # The payloads showed what has now been taken back, so they are made again.
    edits.are_undone = True
    return await execute()
