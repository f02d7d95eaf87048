"""The methods on geodesic moments: `gm`, `deepgm` and `gan` (Luciano 2018, chapters 2, 3 and 5)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from geojax import learning
from geojax._base.settings import (
    WHEN_FITTING,
    WITH_LABELS,
    WITHOUT_LABELS,
    Count,
    Layers,
    NonNegative,
    Share,
)
from geojax.descriptors.moments import GeodesicMoments
from geojax.learning.adversarial import AdversarialFeatures
from geojax.learning.neighbours.ranker import RankingSettings
from geojax.learning.stacks import Autoencoders, FineTuned
from geojax.learning.whitening import Whitening
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.training.schedule import Schedule

# Ranking by ℓ1 distance, as in the thesis.
_L1 = RankingSettings("cityblock")


@dataclass(frozen=True)
class GM(Method):
    """The shallow baseline: whitened moments and, with labels, an SVM."""

    name: ClassVar[str] = "gm"

    descriptor: GeodesicMoments = GeodesicMoments()
    whitening: Whitening = Whitening()

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the whitening and, if `supervised`, an SVM."""
        head = learning.SVM() if supervised else None
        return Pipeline(self.descriptor.readout, (self.whitening,), head, _L1)


@dataclass(frozen=True)
class DeepGM(GM):
    """Stacked autoencoders on the whitened moments, which are fine-tuned if there are labels.

    The layer sizes, `weight_decay` and `sparsity_weight` are the thesis's. `layers` and
    `pretraining` apply with labels, and `retrieval_layers` and `retrieval_training` without.
    `Autoencoders` and `FineTuned` describe the other settings.
    """

    name: ClassVar[str] = "deepgm"

    autoencoder: Annotated[Literal["sparse", "variational"], WHEN_FITTING] = "sparse"
    layers: Annotated[Layers, WITH_LABELS] = (200, 100)
    weight_decay: Annotated[NonNegative, WHEN_FITTING] = 1e-4
    sparsity: Annotated[Share, WHEN_FITTING] = 0.1
    sparsity_weight: Annotated[NonNegative, WHEN_FITTING] = 3.0
    noise: Annotated[NonNegative, WITH_LABELS] = 0.15
    pretraining: Annotated[Schedule, WITH_LABELS] = Schedule(steps=1000, learning_rate=0.01)
    softmax: Annotated[Schedule, WITH_LABELS] = Schedule(steps=300, learning_rate=0.03)
    fine_tuning: Annotated[Schedule, WITH_LABELS] = Schedule(
        steps=1500, epochs=300, learning_rate=0.03
    )
    retrieval_layers: Annotated[Layers, WITHOUT_LABELS] = (1000, 500)
    retrieval_training: Annotated[Schedule, WITHOUT_LABELS] = Schedule(
        steps=1000, learning_rate=0.003
    )

    def overridden(self) -> Mapping[str, str]:
        """Return the settings of sparsity, if the autoencoders are variational."""
        names = ("sparsity", "sparsity_weight") if self.autoencoder == "variational" else ()
        return dict.fromkeys(names, "autoencoder=variational")

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the whitening and the autoencoders, with fine-tuning if `supervised`."""
        stack = Autoencoders(
            self.layers if supervised else self.retrieval_layers,
            self.weight_decay,
            self.pretraining if supervised else self.retrieval_training,
            self.autoencoder,
            self.sparsity,
            self.sparsity_weight,
        )
        head = FineTuned(stack, self.softmax, self.fine_tuning, self.noise) if supervised else stack
        return Pipeline(self.descriptor.readout, (self.whitening,), head, _L1)


@dataclass(frozen=True)
class GAN(GM):
    """A convolutional GAN's features of the whitened p × p moments and, with labels, an SVM."""

    name: ClassVar[str] = "gan"

    filters: Annotated[Layers, WHEN_FITTING] = (8, 16)
    latents: Annotated[Count, WHEN_FITTING] = 16
    training: Annotated[Schedule, WHEN_FITTING] = Schedule(
        steps=500, epochs=5, batch_size=32, learning_rate=0.0002
    )

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the GAN's features and, if `supervised`, an SVM."""
        features = AdversarialFeatures(self.whitening, self.filters, self.latents, self.training)
        head = learning.SVM() if supervised else None
        return Pipeline(self.descriptor.readout, (features,), head, _L1)
