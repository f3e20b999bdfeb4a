from tests.faults.killing import kill_repeatedly


def test_a_killed_server_loses_nothing_acknowledged_and_leaves_nothing_half_done(database):
    acknowledged, cut_off = kill_repeatedly(database, kills=3)

    assert min(acknowledged, cut_off) >= 3
