"""The rules by which a search scores words and pictures, and judges whether anything fits.

An index stores its rules, so it answers as before when a later release has other defaults.
"""

from typing import NamedTuple

from geojax.methods.models.model import Model
from geojax.methods.recipes.fused import Fused


class SearchRules(NamedTuple):
    """The numbers that an index keeps for its searches. None turns a rule off.

    Attributes:
        detail_weight: How much of a shape's own score for words or a picture is restored after
            that has been averaged with its neighbours', where those are of its kind.
        min_name_overlap: A picture fits if the names that match it overlap this much with those
            that match a result. Without it, a picture is judged by its score, as words are.
        min_cosine_share: A mesh fits if its cosine with a result is at least this share of the
            median cosine between an indexed shape and its nearest neighbour,
        min_cosine: and at least this. Both were chosen on classes that were left out of indexes of
            the data sets for tuning.
    """

    detail_weight: float = 1.0
    min_name_overlap: float | None = 0.79
    min_cosine_share: float | None = 0.55
    min_cosine: float = 0.15

    @classmethod
    def of(cls, model: Model) -> "SearchRules":
        """Return the rules of a new index of this `model`. Only unit rows have cosines to judge."""
        method = model.method
        has_unit_rows = isinstance(method, Fused) and not (model.classes or method.keeps_size)
        return cls() if has_unit_rows else cls(min_cosine_share=None)


# The rules of an index that stores none, and of a gallery that serves a single call.
PLAIN_RULES = SearchRules(detail_weight=0, min_name_overlap=None, min_cosine_share=None)
