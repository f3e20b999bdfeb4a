import pytest

from persistence.database import open_database
from persistence.engine.pool import Pool


@pytest.fixture
async def opened(database):
    async with open_database(database) as db:
        yield db


@pytest.fixture
async def pool(opened):
    """Of two connections."""
    made = Pool(opened.dialect, 2)
    yield made
    await made.close()
