"""A few rows of many columns are converted in blocks, which must read them as one column at a time does."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from mixwell.columns import Columns

NUMBERS = np.random.default_rng(0).integers(0, 5, (30, 24)).astype(float)
NUMBERS[3, ::2] = np.nan
TYPES = [pl.Float64, pl.Int64, pl.Float32, pl.UInt8, pl.Int32, pl.UInt64]
TABLE = pl.DataFrame(
    [pl.Series(each).fill_nan(None).cast(TYPES[k % 6]).alias(f"^c{k}$") for k, each in enumerate(NUMBERS.T)]
)
LIBRARIES = {
    "polars": lambda table: table,
    "arrow": pl.DataFrame.to_arrow,
    "pandas": pl.DataFrame.to_pandas,
    "nullable": lambda table: table.to_pandas().convert_dtypes(),
    "backed": lambda table: table.to_arrow().to_pandas(types_mapper=pd.ArrowDtype),
}


@pytest.mark.parametrize("convert", LIBRARIES.values(), ids=LIBRARIES)
def test_columns_are_found_by_name_whatever_their_types(convert):
    columns = Columns.learn(TABLE, categorical=[1])
    shuffled = pl.DataFrame([pl.Series("other", ["x"] * 30), *TABLE.get_columns()[::-1]])
    np.testing.assert_array_equal(columns.encode(convert(shuffled)), NUMBERS)


@pytest.mark.parametrize(
    ("values", "message"), [(np.full(30, np.inf), "infinity"), (np.zeros(30, "M8[D]"), "in training")]
)
def test_a_bad_column_is_still_named(values, message):
    spoilt = pl.DataFrame([pl.Series("^c0$", values), *TABLE.get_columns()[1:]])
    with pytest.raises(ValueError, match=f"c0.*{message}"):
        Columns.learn(TABLE).encode(spoilt)
