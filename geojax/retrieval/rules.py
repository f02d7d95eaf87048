"""The rules by which a search scores words and pictures, and judges whether anything fits.

An index stores its rules, so it answers as before when a later release has other defaults.
"""

from typing import NamedTuple

from geojax.methods.models.model import Model
from geojax.methods.recipes.fused import Fused


class SearchRules(NamedTuple):
    """The numbers that an index keeps for its searches. None turns a rule off.

    Attributes:
        kind_margin: The shapes whose score for a query's kind is within this of the best are
            ordered among themselves by its details. It was chosen on model-written sentences.
        drops_article: Whether a text loses its leading "a", which the prompts have already.
        min_smoothed: The fewest shapes whose scores are averaged with their neighbours'. Among
            fewer, a neighbour is too often of another kind.
        min_name_overlap: A picture fits if the names that match it overlap this much with those
            that match the best shape. It was chosen on photos that are not scored. Without it, a
            picture is judged only by its score, as words are.
        min_cosine_share: A mesh fits if its cosine with a result is at least this share of the
            median cosine between an indexed shape and its nearest neighbour,
        min_cosine: and at least this. Both were chosen on classes that were left out of indexes of
            the data sets for tuning.
    """

    kind_margin: float | None = 1.5
    drops_article: bool = True
    min_smoothed: int = 64
    min_name_overlap: float | None = 0.82
    min_cosine_share: float | None = 0.55
    min_cosine: float = 0.15

    @classmethod
    def of(cls, model: Model) -> "SearchRules":
        """Return the rules of a new index of this `model`. Only unit rows have cosines to judge."""
        method = model.method
        has_unit_rows = isinstance(method, Fused) and not (model.classes or method.keeps_size)
        return cls() if has_unit_rows else cls(min_cosine_share=None)


# The rules of an index that stores none, and of a gallery that serves a single call.
PLAIN_RULES = SearchRules(
    kind_margin=None,
    drops_article=False,
    min_smoothed=0,
    min_name_overlap=None,
    min_cosine_share=None,
)
