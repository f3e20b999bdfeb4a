"""SQL in, exact relations out. The cases are in `cases/`."""

import pytest

from domain.sql.masking import mask_literals
from tests.sql.notation import CASES, Case, analyse, lineage_of

each_case = pytest.mark.parametrize("case", CASES, ids=[case.title for case in CASES])


@each_case
def test_relations(case: Case) -> None:
    assert lineage_of(analyse(case.sql, case.dialect, case.tables)) == case.expected


@each_case
def test_masking_changes_nothing(case: Case) -> None:
    masked = mask_literals(case.sql)
    assert analyse(masked, case.dialect, case.tables) == analyse(case.sql, case.dialect, case.tables)
