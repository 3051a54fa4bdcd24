"""The shipped constants and the errors in the docs follow from the measurements."""

import runpy

import numpy as np
import pytest
from support.helpers import ROOT

from neurarch_bench.economics.forecast import Forecast

FIT = runpy.run_path(str(ROOT / "scripts" / "fit_forecast.py"))
ROWS = FIT["read_rows"]()


def test_the_shipped_constants_are_those_of_a_fresh_fit():
    fresh = FIT["calibrate"](ROWS)
    for row in ROWS[::20]:
        ours, again = Forecast(row.traffic), Forecast(row.traffic, fresh)
        assert (ours.tpot, ours.ttft) == pytest.approx((again.tpot, again.ttft), 0.01)


def test_the_docs_give_the_error_on_a_model_that_was_left_out():
    ratios = FIT["left_out"](ROWS, np.array([row.model for row in ROWS]))
    shipped = FIT["calibration"].shipped()
    spreads = [shipped.token.spread, shipped.first_token.spread]
    line = FIT["table_line"]("Each model in turn", ratios, spreads)
    assert line in (ROOT / "docs" / "serving.md").read_text(encoding="utf-8")
