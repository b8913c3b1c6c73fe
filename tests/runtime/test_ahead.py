from itertools import count

import pytest

from hmdnet.runtime.ahead import run_ahead


def test_items_before_a_fault_are_all_done():
    def cut_short():
        yield from range(20)
        raise EOFError

    done = []
    with pytest.raises(EOFError):
        done.extend(job.result() for _, job in run_ahead(str, cut_short()))
    assert done == list(map(str, range(20)))


def test_an_endless_source_is_read_only_a_little_ahead():
    source = count()
    assert next(run_ahead(str, source, most_workers=2))[1].result() == "0"
    assert next(source) <= 5
