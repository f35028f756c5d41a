"""A model file opens as the model that was saved, or gives an error. Even a resealed edit cannot crash."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import mixwell as mw
from mixwell.storage import read_archive, write_archive

FIXTURES = Path(__file__).with_name("format-1")
PENGUINS = mw.datasets.penguins().drop_nulls("body_mass_g")
X, Y = PENGUINS.drop("body_mass_g"), PENGUINS["body_mass_g"]
TINY = {"n_chains": 2, "n_warmup": 20, "n_draws": 4, "n_jobs": 1, "random_state": 0}


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model"
    mw.BayesianCARTRegressor(**TINY).fit(X, Y).save(path)
    return path


def test_settings_verdict_and_rules_survive(tmp_path):
    order = {"year": [2009, 2008, 2007]}
    model = mw.BayesianCARTClassifier(categorical=order, moves={"twiggy": 1}, **TINY).fit(X, Y > 4000)
    model.save(tmp_path / "model")
    loaded = mw.load(tmp_path / "model")
    assert str(loaded.diagnostics_) == str(model.diagnostics_)
    assert loaded.most_probable_tree() == model.most_probable_tree()
    assert_array_equal(loaded.predict_draws(X), model.predict_draws(X))
    assert_array_equal(loaded.fit(X, Y > 4000).mean_draws(X), model.mean_draws(X))


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.mixwell")), ids=lambda path: path.stem)
def test_files_of_format_1_still_open(path):
    expected = pl.read_csv(FIXTURES / "predictions.csv")[path.stem]
    assert_allclose(mw.load(path).predict_summary(X[:8]).ravel(), expected, rtol=1e-5)


def test_another_kind_or_a_later_version_is_named(saved, tmp_path):
    archive = read_archive(saved)
    for change, message in (({"kind": "discs"}, "holds a 'discs'"), ({"version": 2}, "Upgrade")):
        write_archive(tmp_path / "other", *archive._replace(**change))
        with pytest.raises(ValueError, match=message):
            mw.load(tmp_path / "other")


def use_or_refuse(archive, path):
    write_archive(path, *archive)
    try:
        model = mw.load(path)
    except ValueError as error:
        assert "damaged" in str(error)  # noqa: PT017
        return
    assert str(model.diagnostics_)
    assert str(model.most_probable_tree())
    try:
        assert model.predict_summary(X).shape == (len(X), 3)
        assert model.predict(X).shape == (len(X),)
        assert model.extend(X, Y, n_draws=2).mean_draws(X).shape[2] == len(X)
    except ValueError:
        pass  # such as an edited column name, which X then lacks


@settings(max_examples=250)
@given(st.data())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_edited_arrays_give_an_error_or_a_working_model(saved, data):
    archive = read_archive(saved)
    name = data.draw(st.sampled_from(sorted(archive.arrays)))
    array = archive.arrays[name]
    if data.draw(st.integers(0, 3)):
        array.view(np.uint8).flat[data.draw(st.integers(0, array.nbytes - 1))] = data.draw(
            st.integers(0, 255)
        )
    else:
        variants = [array[1:], array[:0], array[::-1], array[None], array.astype(np.int8), array.repeat(2, 0)]
        archive.arrays[name] = variants[data.draw(st.integers(0, len(variants) - 1))]
    use_or_refuse(archive, saved.with_name("edited"))


@settings(max_examples=250)
@given(st.data())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_edited_metadata_gives_an_error_or_a_working_model(saved, data):
    archive = read_archive(saved)
    branch = archive.metadata
    while True:
        key = data.draw(st.sampled_from(sorted(branch) if isinstance(branch, dict) else range(len(branch))))
        if not (isinstance(branch[key], dict | list) and branch[key] and data.draw(st.integers(0, 5))):
            break
        branch = branch[key]
    branch[key] = data.draw(st.sampled_from([None, -1, 0, 3, 10**30, 0.5, float("nan"), "x", [], {}, True]))
    use_or_refuse(archive, saved.with_name("edited"))
