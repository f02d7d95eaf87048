import time
from contextlib import closing

from shapes import box, write_off

from geojax.app.library.catalogue import CatalogueEntry
from geojax.app.library.previews import Previews
from geojax.app.library.shape_tasks import ShapeSpec
from geojax.mesh.loading import Loading


def test_sizes_are_known_at_the_next_start_and_follow_an_edit(tmp_path, empty_cache):
    entry = CatalogueEntry("a", "a.off")
    spec = ShapeSpec(write_off(tmp_path / "a.off", box((1, 2, 3))), None, Loading())

    def extent_after_a_pass(previews):
        previews.draw_all([entry], lambda _: spec)
        while previews.waiting:
            time.sleep(0.02)
        return list(previews.extents["a"])

    with closing(Previews(tmp_path, None)) as previews:
        assert extent_after_a_pass(previews) == [1, 2, 3]
    with closing(Previews(tmp_path, None)) as previews:  # without workers, only the cache answers
        assert previews.extents == {"a": [1, 2, 3]}
        assert previews.get(entry, spec).result().picture[8:12] == b"WEBP"
        write_off(spec.path, box((1, 2, 30)))
        assert extent_after_a_pass(previews) == [1, 2, 30]
