"""When the suggestions are fitted anew, and which fit serves meanwhile."""

import threading
from contextlib import closing

import pytest

from geojax.app.library import suggestions


@pytest.fixture
def suggester(monkeypatch):
    """Its fits wait for `may_finish`, and give the number of their labels."""
    with closing(suggestions.Suggester()) as own:
        own.may_finish = threading.Event()
        own.may_finish.set()
        monkeypatch.setattr(suggestions, "suggest", lambda _, y: own.may_finish.wait() and len(y))
        yield own
        own.may_finish.set()


def labels(count, classes=2):
    return {str(number): str(number % classes) for number in range(count)}


def test_with_few_labels_every_change_is_waited_for(suggester):
    catalogue = object()
    fits = [suggester.prepare(catalogue, labels(n)) for n in (20, 20)]
    assert fits[0] is fits[1] and fits[0].result.result() == 20
    assert suggester.prepare(catalogue, labels(21)).result.result() == 21
    assert suggester.prepare(other := object(), labels(21)).catalogue is other


def test_a_fit_that_is_out_of_date_before_it_starts_is_dropped(suggester):
    suggester.may_finish.clear()
    _, overtaken, last = (suggester.prepare(object(), labels(n)) for n in (20, 21, 22))
    suggester.may_finish.set()
    assert overtaken.result.cancelled() and last.result.result() == 22


def test_with_many_labels_the_last_fit_serves_until_the_next_is_done(suggester):
    catalogue = object()
    (first := suggester.prepare(catalogue, labels(1000))).result.result()
    suggester.may_finish.clear()
    assert all(suggester.prepare(catalogue, labels(n)) is first for n in (1001, 1050, 1060))
    # It does not serve once much has changed, but the fit that the 1,050 started does.
    second = suggester.prepare(catalogue, labels(1150))
    suggester.may_finish.set()
    assert second.result.result() == 1050
    assert suggester.prepare(catalogue, labels(1051, classes=3)).result.result() == 1051
