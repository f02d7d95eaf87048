"""The methods on visual words in depth images: `bovf` and `dbn` (Liu et al. 2014)."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from pydantic import Field

from geojax import learning
from geojax._base.settings import WHEN_FITTING, WITH_LABELS, Layers, NonNegative
from geojax.data.extraction.results import CachedArrays
from geojax.descriptors.contract import Readout
from geojax.descriptors.depth import DepthViews
from geojax.learning.contract import Rows
from geojax.learning.stacks import DeepBeliefNet, FineTuned
from geojax.learning.vocabulary import Vocabulary, root_histograms
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.training.run import Run
from geojax.training.schedule import Schedule


@dataclass(frozen=True)
class BagOfWords(Method):
    """Liu's baseline: a histogram of visual words and, with labels, an SVM."""

    name: ClassVar[str] = "bovf"

    descriptor: DepthViews = DepthViews()
    vocabulary: Vocabulary = Vocabulary()
    keep_size: Annotated[bool, WHEN_FITTING] = False

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the vocabulary and, if `supervised`, an SVM."""
        readout, head = Readout((self.descriptor,)), learning.SVM() if supervised else None
        return Pipeline(readout, (self.vocabulary,), head, keep_size=self.keep_size)

    def raw_rows(self, cached: CachedArrays, run: Run) -> Rows:
        """Return the root of each word's frequency, under a vocabulary fitted to these shapes."""
        return root_histograms(self.vocabulary.fit_centres(cached, run), cached)


@dataclass(frozen=True)
class DBN(BagOfWords):
    """A deep belief net on the histogram, which is fine-tuned if there are labels.

    The layer sizes are Liu's. `DeepBeliefNet` and `FineTuned` describe the settings.
    """

    name: ClassVar[str] = "dbn"

    layers: Annotated[Layers, WHEN_FITTING] = (1000, 800)
    visible: Annotated[Literal["gaussian", "bernoulli"], WHEN_FITTING] = "gaussian"
    gibbs_steps: Annotated[int, Field(ge=1, le=100), WHEN_FITTING] = 1
    weight_decay: Annotated[NonNegative, WHEN_FITTING] = 1e-4
    pretraining: Annotated[Schedule, WHEN_FITTING] = Schedule(
        steps=500, batch_size=50, learning_rate=0.001
    )
    softmax: Annotated[Schedule, WITH_LABELS] = Schedule(
        steps=300, batch_size=50, learning_rate=0.01
    )
    fine_tuning: Annotated[Schedule, WITH_LABELS] = Schedule(
        steps=300, batch_size=50, learning_rate=0.0003
    )

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the vocabulary and the RBMs, with fine-tuning if `supervised`."""
        stack = DeepBeliefNet(
            self.layers, self.weight_decay, self.pretraining, self.visible, self.gibbs_steps
        )
        head = FineTuned(stack, self.softmax, self.fine_tuning) if supervised else stack
        readout = Readout((self.descriptor,))
        return Pipeline(readout, (self.vocabulary,), head, keep_size=self.keep_size)
