"""The method `diffusionnet`: a network on the surface itself (Sharp et al. 2022)."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Self

from pydantic import Field

from geojax import learning, nn
from geojax._base.settings import WITH_LABELS, Count
from geojax.descriptors.contract import Readout
from geojax.descriptors.deformations import Deformations
from geojax.descriptors.mesh_operators import MeshOperators
from geojax.learning.scaling import UnitVariance
from geojax.methods.contract import Method
from geojax.methods.pipeline import Pipeline
from geojax.training.schedule import MuonSchedule


@dataclass(frozen=True)
class SurfaceNetwork(Method):
    """DiffusionNet on features that no pose changes. It classifies shapes, or segments them.

    Without labels there is nothing to train, and shapes are ranked by their pooled input features.
    The defaults were chosen on held-out training shapes of the human bodies, COSEG and SHREC 2011.

    Attributes:
        descriptor: The resolution of the meshes, and their input features.
        width: The number of channels.
        blocks: The number of diffusion blocks.
        hidden: The number of hidden layers in each block's MLP.
        chiral: Whether the network can tell left from right. By default it can when it segments,
            and cannot when it classifies, so that a mirror image then has its original's class.
        dropout: The share of each block's hidden channels that is dropped in training.
        smoothing: The share of each label's probability that is spread over all the classes.
        deformations: The deformed copies that are added to the training shapes.
        training: The length of training, and Muon's settings.
    """

    name: ClassVar[str] = "diffusionnet"

    descriptor: MeshOperators = MeshOperators()
    width: Annotated[Count, WITH_LABELS] = 64
    blocks: Annotated[Count, WITH_LABELS] = 4
    hidden: Annotated[Count, WITH_LABELS] = 1
    chiral: Annotated[bool | None, WITH_LABELS] = None
    dropout: Annotated[float, Field(ge=0, lt=1), WITH_LABELS] = 0.1
    smoothing: Annotated[float, Field(ge=0, lt=1), WITH_LABELS] = 0.1
    deformations: Annotated[Deformations, WITH_LABELS] = Deformations()
    training: Annotated[MuonSchedule, WITH_LABELS] = MuonSchedule(4000, 12, 1, 0.007)

    def overridden(self) -> Mapping[str, str]:
        """Return the settings of the deformed copies, if the files' own faces are kept."""
        return {"deformations": "faces=own"} if self.descriptor.faces == "own" else {}

    def pipeline(self, supervised: bool) -> Pipeline:
        """Build the network if `supervised`, and else a scaling of the pooled input features."""
        if not supervised:
            return Pipeline(self.descriptor.readout, (UnitVariance(),))
        sizes = self.width, self.blocks, self.hidden
        module = nn.DiffusionNet(None, *sizes, self.dropout, bool(self.chiral))
        head = learning.MeshNetwork(
            module, schedule=self.training, smoothing=self.smoothing, deformations=self.deformations
        )
        return Pipeline(Readout((self.descriptor,)), head=head)

    def segmenting(self) -> Self:
        """Return this method with the defaults for segmentation."""
        return replace(self, chiral=self.chiral is not False)
