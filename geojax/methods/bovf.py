"""`bovf`: the bag of visual words alone, which is the baseline of Liu et al. 2014."""

from dataclasses import dataclass
from typing import ClassVar

from geojax.descriptors.contract import Rows
from geojax.descriptors.depth import DepthViews
from geojax.extraction.tasks import Measured
from geojax.methods.contract import Fitted, Method
from geojax.methods.shallow import Shallow
from geojax.methods.words import Vocabulary
from geojax.training.run import Run


@dataclass(frozen=True)
class OnWords(Method):
    """A method whose inputs are SIFT features, to be counted under a vocabulary."""

    descriptor: DepthViews = DepthViews()
    vocabulary: Vocabulary = Vocabulary()

    def rows(self, inputs: Measured, run: Run) -> Rows:
        return self.vocabulary.histograms(inputs, run)

    def features(self, fitted: Fitted, inputs: Measured) -> Rows:
        return self.vocabulary.rows(fitted["vocabulary"], inputs)


@dataclass(frozen=True)
class BagOfWords(OnWords, Shallow):
    name: ClassVar[str] = "bovf"

    def fit_features(self, inputs: Measured, supervised: bool, run: Run) -> tuple[Fitted, Rows]:
        vocabulary, rows = self.vocabulary.fit(inputs, run)
        return {"vocabulary": vocabulary}, rows
