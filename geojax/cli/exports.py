"""The files that `geojax evaluate` can write, other than its report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from geojax._base.errors import UsageError
from geojax._base.files import check_new_folder, real_path
from geojax._base.outputs import Output
from geojax.cli import tables
from geojax.cli.output import tell
from geojax.evaluation.matrices import check_matrix_output, labels_beside, write_matrix
from geojax.evaluation.part_scores import PartScores, SegmentedShape
from geojax.evaluation.protocol import Task
from geojax.evaluation.regression import Estimate, Regression
from geojax.evaluation.result_files import write_lists
from geojax.evaluation.results import Classification, Retrieval


@dataclass(frozen=True)
class Exports:
    """The files that `evaluate` was asked to write. Each field is the option of the same name."""

    out: Output | None
    splits: Output | None
    predictions: Output | None
    matrix: Path | None
    lists: Path | None
    overwrite: bool

    @property
    def implied_task(self) -> Task | None:
        """The task `retrieve` if a file was asked for that only retrieval gives, or else None."""
        return "retrieve" if self.matrix or self.lists else None

    def check(self, task: Task | None, has_queries: bool, inputs: Sequence[Path | None]) -> None:
        """Raise an error, before any work is done, if these files cannot be written.

        They must suit the `task`, and must not replace each other or the label files in `inputs`.
        """
        if self.matrix and has_queries:
            raise UsageError("--matrix is square, so it cannot hold --queries")
        if self.predictions and "retrieve" in (task, self.implied_task):
            raise UsageError("--predictions is for --task classify, regress or segment")
        if task not in (None, "retrieve") and self.implied_task == "retrieve":
            raise UsageError("--matrix and --lists are for --task retrieve")
        tabled = [output.path for output in (self.out, self.splits, self.predictions) if output]
        paths = tabled + ([labels_beside(self.matrix)] if self.matrix else [])
        if len(set(map(real_path, paths)) - {real_path(p) for p in inputs if p}) < len(paths):
            raise UsageError("an output has the name of another, or of a label file")
        if self.matrix:
            check_matrix_output(self.matrix, self.overwrite)
        if self.lists:
            check_new_folder(self.lists)

    def write(
        self, result: Classification | Retrieval | Regression | PartScores, root: Path
    ) -> None:
        """Write the files for a `result`. The table of splits names shapes relative to `root`."""
        if self.splits and result.splits:
            tables.write_splits(self.splits, result, root)
        elif self.splits:
            tell(f"note: nothing was split, so {self.splits.path} is not written")
        if isinstance(result, Regression):
            for table in filter(None, (self.out, self.predictions)):
                tables.write_table(table, Estimate._fields, result.predictions)
        elif isinstance(result, PartScores):
            if self.out:
                tables.write_confusion(self.out, result.parts, result.confusion)
            if self.predictions:
                tables.write_table(self.predictions, SegmentedShape._fields, result.outcomes)
        elif isinstance(result, Classification):
            if self.out:
                tables.write_confusion(self.out, result.classes, result.confusion)
            if self.predictions:
                tables.write_predictions(self.predictions, result)
        else:
            if self.predictions:
                tell(f"note: retrieval predicts nothing, so {self.predictions.path} is not written")
            if self.out:
                tables.write_rankings(self.out, result)
            if self.matrix:
                write_matrix(result, self.matrix, overwrite=self.overwrite)
            if self.lists:
                write_lists(result, self.lists)
