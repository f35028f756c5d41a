"""A model file opens as the model that was saved, or gives an error. Even a resealed edit cannot crash."""

import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import mixwell as mw
from mixwell.storage import read_archive, write_archive
from tests.models.editing import edited
from tests.models.families import FAMILIES, TINY, X, Y

pytestmark = pytest.mark.usefixtures("brief_verdict")

FIXTURES = Path(__file__).with_name("format-1")


@pytest.fixture(params=FAMILIES, scope="module")
def saved(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / request.param
    model, given = FAMILIES[request.param]
    if request.param == "causal":  # keeps the file small
        given = given | {"propensity": np.full(len(Y), 0.6)}
    clone(model).fit(X, **given).save(path)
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


@pytest.mark.parametrize("name", sorted(path.stem for path in FIXTURES.glob("*.mixwell")))
def test_files_of_format_1_still_open(name, tmp_path):
    model, expected = (
        mw.load(FIXTURES / f"{name}.mixwell"),
        pl.read_csv(FIXTURES / "predictions.csv").filter(family=name),
    )
    assert_allclose(model.predict_summary(X[:4]).ravel(), expected["value"], rtol=1e-4)
    mw.write_report(model, tmp_path / "page.html")
    assert "Importance" in (tmp_path / "page.html").read_text("utf-8")
    assert model.extend(X, **FAMILIES[name][1]).diagnostics_.function.n_draws == 8


def test_a_file_does_not_hold_the_fit_at_its_rows(saved):
    assert np.isnan(read_archive(saved).metadata["diagnostics"]["function"]["mean"]).all()


def test_another_kind_or_a_later_version_is_named(saved, tmp_path):
    archive = read_archive(saved)
    for change, message in (({"kind": "discs"}, "holds a 'discs'"), ({"version": 3}, "Upgrade")):
        write_archive(tmp_path / "other", *archive._replace(**change))
        with pytest.raises(ValueError, match=message):
            mw.load(tmp_path / "other")


def use_or_refuse(archive, saved):
    path = saved.with_name("edited")
    write_archive(path, *archive)
    try:
        model = mw.load(path)
    except ValueError as error:
        assert "damaged" in str(error)  # noqa: PT017
        return
    assert str(model.diagnostics_)
    assert model._repr_html_()
    given = (
        FAMILIES[saved.name][1] | {"propensity": np.full(len(Y), 0.6)}
        if saved.name == "causal"
        else FAMILIES[saved.name][1]
    )
    # An edit may have changed what the columns are called or hold, or what the rows and the prior were.
    if (summary := unless_refused("column|features|exposure", model.predict_summary, X)) is not None:
        assert len(summary) == len(X)
        assert not np.isnan(summary).any()
    if (
        extended := unless_refused(
            "same rows|is damaged|move|group|column|features|exposure|leaf|offset|far from|limit",
            model.extend,
            X,
            n_draws=2,
            **given,
        )
    ) is not None:
        assert extended.mean_draws(X).shape[1:3] == (
            TINY["n_draws"] * 2 // len(model._fit.samplers) + 2,
            len(X),
        )


def unless_refused(reasons, call, *arguments, **options):
    try:
        return call(*arguments, **options)
    except ValueError as error:
        if type(error) is not ValueError or not re.search(reasons, str(error)):
            raise
        return None


@settings(max_examples=20)
@given(st.data())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_edited_file_gives_an_error_or_a_working_model(saved, data):
    use_or_refuse(edited(read_archive(saved), data), saved)
