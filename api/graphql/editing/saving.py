"""Runs an operation's mutations so that the answer never misleads about what was saved.

A mutation and the reading of its payload are one transaction, which is committed only once that payload is whole. With
@atomic, all of them share one. A transaction that fails is rolled back, and its mutations are then run again only to
report why: see `Context.rejections`.
"""

import math
from collections.abc import Container
from contextlib import suppress
from itertools import islice
from typing import Any

from graphql import DirectiveLocation, GraphQLError, OperationType, located_error
from graphql.execution.collect_fields import GroupedFieldSet
from graphql.pyutils import is_awaitable
from strawberry import directive

from api.graphql.editing.mutating import permission_of
from api.graphql.runtime.budget import Budget
from api.graphql.runtime.context import Context
from api.graphql.runtime.errors import shown_error
from api.graphql.runtime.executor import Executor
from domain.editing.problems import ErrorCode, RejectionError, rejection
from domain.errors import UnavailableError
from domain.limits import Limits
from persistence.editing.answers import earlier_answer, keep_answer

Payloads = dict[str, Any]

_UNDONE = rejection(ErrorCode.NOT_SAVED, "Another mutation of this @atomic operation has userErrors")


@directive(
    locations=[DirectiveLocation.MUTATION],
    description="All of the operation's mutations are saved, or none. If one has userErrors, the rest say NOT_SAVED.",
)
def atomic() -> None:
    """`SavingExecutor` gives it its meaning."""


class SavingExecutor(Executor):
    context_value: Context

    def handle_field_error(self, error: Exception, kind: Any, selection: Any, path: Any) -> None:
        """In a mutation, no error is left as a null in the answer. Each ends the transaction."""
        if self.operation.operation is OperationType.MUTATION:
            raise located_error(error, [each.node for each in selection], path.as_list())
        super().handle_field_error(error, kind, selection, path)

    async def execute_fields_serially(self, kind: Any, _root: Any, _path: Any, fields: GroupedFieldSet, _: Any) -> Any:
        context = self.context_value
        needs = {key: permission_of(kind, selection[0].node.name.value) for key, selection in fields.items()}
        mutations = {key: selection for key, selection in fields.items() if needs[key]}
        try:
            for permission in filter(None, needs.values()):
                context.caller.require(permission)
            answer = await self._rehearse(_without(fields, list(mutations)[:1]))
            answer |= await self._save_all(mutations)
        except Exception as error:
            raise located_error(error) from None
        return {key: answer[key] for key in fields}

    async def _rehearse(self, fields: GroupedFieldSet) -> Payloads:
        """Answers as if all were rejected. So a variable that fits no argument is found before anything is saved."""
        context = self.context_value
        context.rejections = dict.fromkeys(fields, _UNDONE)
        payloads = await context.budget.spend_on(self._payloads(fields))
        context.rejections = {}
        return payloads

    async def _save_all(self, mutations: GroupedFieldSet) -> Payloads:
        is_atomic = any(each.name.value == atomic.python_name for each in self.operation.directives or ())
        answer = Payloads()
        while rest := _without(mutations, answer):
            try:
                answer |= await self._save_or_reject(rest if is_atomic else dict(islice(rest.items(), 1)))
            except Exception as error:
                if not answer:
                    raise
                # A top-level error would now make the earlier mutations look like failures.
                answer |= await self._stop(rest, shown_error(located_error(error)))
        return answer

    async def _stop(self, rest: GroupedFieldSet, cause: GraphQLError) -> Payloads:
        context, message = self.context_value, f"The operation stopped at {next(iter(rest))}: {cause.message}"
        # The request's own budget may be what ran out.
        context.budget = Budget(Limits(max_payload_seconds=math.inf), context.budget.place)
        if cause.extensions != {"code": UnavailableError.code}:
            context.rejections = dict.fromkeys(rest, rejection(ErrorCode.NOT_SAVED, message))
            with suppress(UnavailableError, TimeoutError):
                return await self._save_once(rest)
        # The commit may have gone through unheard, or a request with the same key may be saving them now.
        context.rejections = dict.fromkeys(rest, rejection(ErrorCode.UNAVAILABLE, message))
        return await self._payloads(rest)

    async def _save_or_reject(self, fields: GroupedFieldSet) -> Payloads:
        try:
            return await self._save_once(fields)
        except GraphQLError as error:
            if not (isinstance(error.original_error, RejectionError) and error.path):
                raise
            self.context_value.rejections = dict.fromkeys(fields, _UNDONE) | {str(error.path[0]): error.original_error}
            return await self._save_once(fields)

    async def _save_once(self, fields: GroupedFieldSet) -> Payloads:
        context, first_key = self.context_value, next(iter(fields))
        session, attempt = context.session, context.attempt
        async with session.saving():
            # A finished attempt is found without waiting for the writer. One that is under way shows only after that.
            for begin in (session.snapshot, session.transaction):
                if attempt and (earlier := await earlier_answer(await begin(), attempt, first_key)):
                    return earlier
            try:
                payloads = await context.budget.spend_on(self._payloads(fields))
            except GraphQLError as error:
                # The database must hear of these, to know that it is not ready.
                is_outage = isinstance(error.original_error, UnavailableError | TimeoutError)
                raise (error.original_error if is_outage and error.original_error else error) from None
            if attempt:
                await keep_answer(await session.transaction(), attempt, first_key, payloads)
            return payloads

    async def _payloads(self, fields: GroupedFieldSet) -> Payloads:
        assert self.schema.mutation_type
        payloads: Any = super().execute_fields_serially(self.schema.mutation_type, None, None, fields, None)
        return Payloads(await payloads if is_awaitable(payloads) else payloads)


def _without(fields: GroupedFieldSet, keys: Container[str]) -> GroupedFieldSet:
    return {key: selection for key, selection in fields.items() if key not in keys}
