"""An operation's mutations share one transaction, which is committed only once the answer is whole.

So an answer with errors has saved nothing, and a saved change comes with no error.
"""

from collections.abc import Awaitable, Callable
from contextlib import suppress

from graphql import DirectiveLocation
from strawberry import directive
from strawberry.types.execution import ExecutionResult

from api.graphql.runtime.context import Context
from domain.errors import UnavailableError
from persistence.editing.answers import Attempt, earlier_answer, keep_answer


@directive(
    locations=[DirectiveLocation.MUTATION],
    description="All of the operation's mutations are saved, or none. If one has userErrors, the rest say NOT_SAVED.",
)
def atomic() -> None:
    """`save` gives it its meaning."""


class _UnsavedError(Exception):
    """Rolls the transaction back."""


async def save(
    context: Context, execute: Callable[[], Awaitable[ExecutionResult]], is_atomic: bool, attempt: Attempt | None
) -> ExecutionResult:
    session, edits = context.session, context.edits
    with suppress(_UnsavedError):
        async with session.saving():
            if attempt and (data := await earlier_answer(await session.transaction(), attempt)):
                return ExecutionResult(data, None)
            result = await execute()
            context.budget.end_payloads()
            for error in result.errors or ():
                # The database must hear of this, to report that it is not ready.
                if isinstance(error.original_error, UnavailableError | TimeoutError):
                    raise error.original_error
            if result.errors or (is_atomic and edits.rejections):
                raise _UnsavedError
            if attempt and edits.any_made:
                await keep_answer(await session.transaction(), attempt, result.data)
            return result
    if result.errors:
        return ExecutionResult(None, result.errors)
    # The payloads showed what has now been taken back, so they are made again.
    edits.are_undone = True
    return await execute()
