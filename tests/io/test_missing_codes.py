"""Codes for a missing value are told from real extremes."""

import numpy as np
import pytest

from mixwell.io.missing_codes import suspected_codes

AGES = [*range(18, 66)] * 3


@pytest.mark.parametrize(
    ("numbers", "codes"),
    [
        (AGES + [-200] * 20, {-200: 20}),
        ([*AGES, 9999], {9999: 1}),
        (AGES + [-9] * 3 + [998, 999, 999], {-9: 3, 998: 1, 999: 2}),
        ([*range(2, 1500)] + [-200] * 50, {-200: 50}),
        ([0, 1] * 20 + [9] * 4, {9: 4}),
        ([*range(100)] * 3, {}),
        ([-1, 0, 1, 2] * 9, {}),
        ([0] * 50 + [*range(900, 950)], {}),
        ([*AGES, 4321], {}),
        ([5] * 9 + [np.nan], {}),
    ],
)
def test_far_out_codes_are_suspected(numbers, codes):
    assert suspected_codes(np.array(numbers, float)) == codes
