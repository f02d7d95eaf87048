"""Deciding what gives an analysis its features: landmarks, a template, or a method."""

from dataclasses import dataclass, replace

from geojax._base.errors import DataError, UsageError
from geojax._base.processes.workers import Jobs
from geojax._base.settings import SettingValues, leaves, matching_names, unused_notes
from geojax.correspondence.specimens.dense import MIN_FITTING_SHARE, DenseTemplate, choose_template
from geojax.data.collection import CollectionReader, Data
from geojax.data.landmarks.collections import holds_only_landmarks, open_landmarks
from geojax.data.landmarks.records import Landmarks
from geojax.data.measurements import Measurements, open_measurements
from geojax.data.records import Collection, log_failures
from geojax.evaluation.analysis.specimens import (
    LANDMARKS,
    PROCRUSTES,
    Specimens,
    by_landmarks,
    by_method,
    by_template,
)
from geojax.mesh.loading import Loading, Shape, file_of
from geojax.mesh.units import Unit
from geojax.methods.building import MethodLike, bind_features, make_method
from geojax.methods.contract import Method
from geojax.methods.registry import DEFAULT_FOR_STATISTICS
from geojax.training.run import Run

# All specimens are fitted if this share of the few that the template was tried on correspond to it.
# It is below `MIN_FITTING_SHARE`, since so few may hold the odd ones by chance.
_MIN_PROBE_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `geojax.analyse` that decide the features. It describes each of them."""

    method: MethodLike
    settings: SettingValues
    standardise: bool
    template: Shape | None
    mirror: bool
    units: Unit | None
    run: Run
    jobs: Jobs

    def __post_init__(self) -> None:
        if self.template is not None and not (self.method is None or self._is(PROCRUSTES)):
            raise UsageError(f"--template is for the method {PROCRUSTES}")
        if self._is(PROCRUSTES) or self._is(LANDMARKS) or self.template is not None:
            self._refuse_settings()
        else:
            self._method()  # so that a wrong name or setting fails before any work

    def open(self, data: Data, reader: CollectionReader) -> tuple[Measurements, list[Landmarks]]:
        """List the specimens of `data` with their table, and read them if they are landmarks."""
        is_default = self.method is None and self.template is None
        if self._is(LANDMARKS) or (is_default and holds_only_landmarks(data, reader.labels)):
            self._refuse_settings()
            return open_landmarks(data, reader)
        return open_measurements(data, reader), []

    def describe(self, collection: Collection, landmarks: list[Landmarks]) -> tuple[Specimens, str]:
        """Return the features of a `collection`, and why they were chosen if that was left open."""
        if landmarks:
            return by_landmarks(collection, landmarks, self.units, self.mirror), ""
        reason = ""
        if self.method is None and (self.settings or self.standardise):
            reason = f"settings were given, which are those of {DEFAULT_FOR_STATISTICS}"
        elif self.method is None or self._is(PROCRUSTES):
            dense, reason = self._by_template(collection)
            if dense:
                log_failures(dense.shapes.found.failures)
                return dense, reason
        method, collection = bind_features(self._method().in_units(self.units), collection)
        standardise = self.standardise or _sets_whitening(method, self.settings)
        found = by_method(collection, method, standardise, self.run, self.jobs)
        noted = found.shapes.found.with_notes(
            *unused_notes(method, self.settings, "without labels")
        )
        return replace(found, shapes=replace(found.shapes, found=noted)), reason

    def _by_template(self, collection: Collection) -> tuple[Specimens | None, str]:
        """Return the dense points of a `collection`, unless it fits no template, and the reason."""
        loading = Loading(self.units)
        is_forced = self.method is not None or self.template is not None
        if self.template is None:
            template, fits = choose_template(collection, loading, self.mirror, self.jobs)
        else:
            name = str(self.template) if file_of(self.template) else "the given shape"
            template, fits = DenseTemplate.of(self.template, name, loading, self.mirror), []
        if template is None:
            if is_forced:
                raise DataError("none of the shapes that were tried as the template can be read")
            return None, "no template could be read"
        if not is_forced and sum(fits) < _MIN_PROBE_SHARE * len(fits):
            tried = f"only {sum(fits)} of {len(fits)} that were tried fit {template.name}"
            return None, f"the specimens do not fit one template: {tried}"
        dense = by_template(collection, template, loading, self.jobs)
        count, fitting = len(dense.rows), len(dense.rows) - len(dense.unfitted)
        reason = f"{fitting:,} of {count:,} specimens fit the template {template.name}"
        if is_forced or fitting >= MIN_FITTING_SHARE * count:
            return dense, reason
        return None, f"only {reason}"

    def _is(self, name: str) -> bool:
        """Return whether the method is given as this `name`."""
        return isinstance(self.method, str) and self.method == name

    def _method(self) -> Method:
        """Return the method whose features are analysed if no points are."""
        return make_method(
            DEFAULT_FOR_STATISTICS if self.method is None else self.method, self.settings
        )

    def _refuse_settings(self) -> None:
        """Raise a `UsageError` if arguments were given that only a method has."""
        if self.settings or self.standardise:
            raise UsageError("Procrustes coordinates have no settings, and are not standardised")


def _sets_whitening(method: Method, settings: SettingValues) -> bool:
    """Return whether the `settings` change any setting of the `method`'s whitening step."""
    own = [name for name in method.settings if "whitening." in name]
    return any(matching_names(name, own) for name, _ in leaves(settings or {}))
