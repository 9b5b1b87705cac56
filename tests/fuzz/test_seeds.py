"""The seeds are drawn from the project's sources, so a change to those could stop `make fuzz`."""

import pytest
import seeds


@pytest.mark.parametrize("target", seeds.TARGETS)
def test_each_target_has_seeds_and_words(target, tmp_path):
    seeds.write_seeds(target, tmp_path / "seeds")
    seeds.write_dictionary(target, tmp_path / "words")
    assert any((tmp_path / "seeds").iterdir())
    assert len((tmp_path / "words").read_text().splitlines()) > len(seeds.NUMBERS)
