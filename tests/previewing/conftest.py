import pytest

from tests.support.dbt import Project


def new_shop(folder):
    return Project(
        folder / "target",
        staged="select id, email, amount * 2 as amount from {raw}",
        orders="with staged as (select * from {staged}) select * from staged",
        totals="select id, sum(amount) as total from {orders} group by 1",
    )


@pytest.fixture
def shop(tmp_path):
    return new_shop(tmp_path)
