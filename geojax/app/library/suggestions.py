"""Suggesting labels for a library's unlabelled files, by kernel ridge on the labelled ones."""

import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from geojax._base.arrays import softmax
from geojax.app.library.catalogue import Catalogue, CatalogueEntry
from geojax.learning.neighbours.ranking import one_vector_each
from geojax.learning.ridge import KernelRidge, class_scores
from geojax.learning.scaling import unit_rows
from geojax.training.run import Run

# These were set by judgement, so that a fit takes about a second whatever the library's size.
_RIDGE = KernelRidge(max_landmarks=1024)
# Beyond this many labels a few more change little, so the last fit serves while the next is made.
_MANY_LABELS = 500
# The share of the labels that may differ from those of that fit.
_MAX_CHANGED_SHARE = 0.1
# A new fit is started only once more than this share has changed.
_REFIT_SHARE = 0.002
# How long a request waits for a fit before it is told to ask again.
_WAIT_SECONDS = 2


class LabelSuggestion(NamedTuple):
    """What is suggested for one file.

    Attributes:
        entry: The file.
        label: Its likeliest label.
        runner_up: The next likeliest.
        margin: The difference between their scores.
        probability: How likely the `label` is, or None if the shape is unlike all labelled ones.
    """

    entry: CatalogueEntry
    label: str | None = None
    runner_up: str | None = None
    margin: float | None = None
    probability: float | None = None


class _Fit(NamedTuple):
    """The `result` of `suggest` for a `catalogue` and its `labels`, which may be under way."""

    catalogue: Catalogue
    labels: Mapping[str, str]
    result: Future[list[LabelSuggestion]]

    def is_within(self, share: float, catalogue: Catalogue, labels: Mapping[str, str]) -> bool:
        """Return whether it is for this `catalogue`, and for these `labels` but for a `share`.

        With few labels, or with other classes, every change counts.
        """
        if catalogue is not self.catalogue:
            return False
        if len(labels) <= _MANY_LABELS or set(labels.values()) != set(self.labels.values()):
            return labels == self.labels
        return len(labels.items() ^ self.labels.items()) <= share * len(labels)


class Suggester:
    """Keeps the latest suggestions, and renews them in a thread when the labels have changed."""

    def __init__(self) -> None:
        self._thread, self._lock = ThreadPoolExecutor(1), threading.Lock()
        self._finished: _Fit | None = None
        self._pending: _Fit | None = None

    def prepare(self, catalogue: Catalogue, labels: Mapping[str, str]) -> _Fit:
        """Start a fit to these `labels` if one is needed, and return the best that there is."""
        with self._lock:
            if self._pending and self._pending.result.done():
                self._finished, self._pending = self._pending, None
            finished, pending = self._finished, self._pending
            if finished and finished.is_within(_REFIT_SHARE, catalogue, labels):
                return finished
            if not (pending and pending.is_within(_MAX_CHANGED_SHARE, catalogue, labels)):
                if pending:
                    pending.result.cancel()
                started = self._thread.submit(suggest, catalogue, labels)
                pending = self._pending = _Fit(catalogue, labels, started)
            if finished and finished.is_within(_MAX_CHANGED_SHARE, catalogue, labels):
                return finished
            return pending

    def get(self, catalogue: Catalogue, labels: Mapping[str, str]) -> list[LabelSuggestion] | None:
        """Return the suggestions for the unlabelled files, or None if they take longer."""
        result = self.prepare(catalogue, labels).result
        try:
            return [found for found in result.result(_WAIT_SECONDS) if found.entry.id not in labels]
        except (TimeoutError, CancelledError):  # it is cancelled if the labels have changed again
            return None

    def close(self) -> None:
        """Drop the fits that have not started."""
        self._thread.shutdown(wait=False, cancel_futures=True)


def suggest(catalogue: Catalogue, labels: Mapping[str, str]) -> list[LabelSuggestion]:
    """Return a suggestion for every file from the `labels` of some, the smallest margin first.

    Scores fall to zero far from all labelled shapes. So a small margin means that a shape lies
    between two classes, or is of a kind that has no label yet. With fewer than two classes the
    suggestions name no label, and come in the order of their ids, which mixes the folders.
    """
    classes, files = sorted(set(labels.values())), catalogue.files
    if catalogue.index is None or len(classes) < 2:
        return [LabelSuggestion(entry) for entry in sorted(files)]
    vectors = one_vector_each(catalogue.index.gallery.ranker.gallery.vectors)
    rows = unit_rows(vectors - vectors.mean(axis=0))
    # Identical files count once, or each would vouch for the other when it is held out.
    known = {catalogue[key].content: (catalogue[key].row, text) for key, text in labels.items()}
    known_rows, texts = zip(*known.values(), strict=True)
    state = _RIDGE.fit(rows[np.array(known_rows)], np.searchsorted(classes, texts), Run())
    scores = class_scores(state, rows[np.array([entry.row for entry in files])])
    best = np.argsort(-scores)[:, :2]
    margins = np.subtract(*np.take_along_axis(scores, best, 1).T)
    # By the rule of succession, n examples cannot make a suggestion surer than (n + 1) / (n + 2).
    sureness = softmax(state.inverse_temperature * scores).max(axis=1)
    sureness = sureness.clip(max=(len(known) + 1) / (len(known) + 2))
    probabilities = sureness.round(3).astype(object)
    probabilities[scores.max(axis=1) < state.min_score] = None
    columns = zip(files, best.tolist(), margins.tolist(), probabilities.tolist(), strict=True)
    found = [LabelSuggestion(e, classes[a], classes[b], *rest) for e, (a, b), *rest in columns]
    return sorted(found, key=lambda suggestion: suggestion.margin or 0)
